"""Scoring the topics that a model proposes. The scores come from rules, so they compare across models and runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import regex
from rapidfuzz import fuzz

from hubbub.contrib.geo.text import coverage, fold, language_of, length, terms

SAME_FROM = 90  # percent alike
WEIGHTS = {"relevance": 0.4, "question": 0.25, "support": 0.2, "focus": 0.15}

_MARK = regex.compile(r"^\s*(?:[-*•#]+|\d{1,2}[.)、](?!\d))\s*")
_ASKS = regex.compile(r"\?|^(?:how|what|which|why|when|who|should|can|is|are|does)\b|如何|怎么|怎样|什么|哪|是否|吗")
_WEIGHS = regex.compile(r"\b(?:vs|versus|best|guide|compared?|comparison|alternatives?)\b|对比|指南|区别|教程|推荐")


@dataclass(frozen=True)
class Topic:
    title: str
    score: int
    """From 0 to 100."""
    parts: dict[str, float]


def is_question(text: str) -> bool:
    return bool(_ASKS.search(fold(text)))


def ranked(proposals: str, keywords: Sequence[str], sources: str) -> list[Topic]:
    """From a title a line. If some lines are a list's items, the others are talk around it."""
    lines = [line for line in proposals.splitlines() if line.strip() and not line.rstrip().endswith((":", "："))]
    titles = [_MARK.sub("", line).strip(' *"“”')[:200] for line in [*filter(_MARK.match, lines)] or lines]
    known, topics = terms(sources), list[Topic]()
    for topic in sorted((_scored(title, keywords, known) for title in titles if terms(title)), key=lambda t: -t.score):
        if all(fuzz.token_sort_ratio(fold(topic.title), fold(other.title)) < SAME_FROM for other in topics):
            topics.append(topic)
    return topics


def _scored(title: str, keywords: Sequence[str], known: set[str]) -> Topic:
    own = terms(title)
    matches = [coverage(terms(keyword), own) for keyword in keywords]
    shortest, longest = (8, 28) if language_of(title) == "zh" else (5, 14)
    parts = {"question": 1.0 if is_question(title) else 0.6 if _WEIGHS.search(fold(title)) else 0.0}
    parts["focus"] = min(length(title) / shortest, 1.0, longest / max(length(title), 1))
    if matches:
        parts["relevance"] = (max(matches) + sum(matches) / len(matches)) / 2
    if known:
        parts["support"] = coverage(own, known)
    score = sum(WEIGHTS[name] * part for name, part in parts.items()) / sum(WEIGHTS[name] for name in parts)
    return Topic(title, round(100 * score), {name: round(part, 2) for name, part in parts.items()})
