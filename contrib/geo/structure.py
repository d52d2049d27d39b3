"""A page as an answer engine reads it: its parts, its JSON-LD, its keywords and its scores. No model is asked."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

import regex

from hubbub.contrib.geo.names import occurrences
from hubbub.contrib.geo.particulars import numbers
from hubbub.contrib.geo.rules import STUFFING_FROM, Rules, density, readability, title_of
from hubbub.contrib.geo.text import Folded, coverage, fold, language_of, length, paragraphs, prose, sentences, terms

LEAD_LENGTH = {"en": 80, "zh": 150}
GOOD_FAQ = 3  # questions
SECTION_LENGTH = 400

_QUESTION = regex.compile(r"(?m)^#{2,6}[ \t]+([^\n]*[?？])[ \t]*\n+([^#\s][^\n]*(?:\n[^#\s][^\n]*)*)")
_PAIR = regex.compile(
    r"(?m)^[\W\d]{0,12}(?:Q|Question|问)\d*[*\s]*[:：][* ]*(.+?)[* ]*\n\W{0,12}(?:A|Answer|答)\d*[*\s]*[:：][* ]*(.+)"
)


@dataclass(frozen=True)
class Pair:
    question: str
    answer: str


@dataclass(frozen=True)
class Keyword:
    keyword: str
    role: Literal["primary", "secondary"]
    count: int
    density: float
    advice: list[str]


def body_of(text: str) -> str:
    return text.strip().partition("\n")[2].strip() if title_of(text) else text.strip()


def lead_of(text: str) -> str:
    """The paragraph that opens it, if plain prose does."""
    body = body_of(text)
    first = next((body[slice(*span)] for span in paragraphs(body)), "")
    return "" if regex.match(r"[#|>`~!-]|\* |\d+\. ", first) else first


def questions_in(text: str) -> list[Pair]:
    """Headings that ask, each with the paragraph under it."""
    return [Pair(question, " ".join(answer.split())) for question, answer in _QUESTION.findall(text)]


def pairs_in(answer: str) -> list[Pair]:
    """As a model writes them."""
    return [Pair(q.strip(), a.strip()) for q, a in _PAIR.findall(answer)] or questions_in(answer)


def best_sentence(text: str, query: str) -> str:
    """Empty if none has a term of the query."""
    plain = [line for line in prose(text).splitlines() if not regex.match(r"\s*(?:[#|>*-]|\d+\.)", line)]
    found = [line[slice(*span)] for line in plain for span in sentences(line)]
    wanted, most = terms(query), LEAD_LENGTH[language_of(text)]
    fit = [each for each in found if length(each) <= most and each in text and wanted & terms(each)]
    return max(fit, key=lambda each: coverage(wanted, terms(each)), default="")


def directness(lead: str, query: str, text: str) -> float:
    """From 0 to 1: the opening is short, and speaks of what was asked. To repeat the question is no answer."""
    said, wanted = terms(lead), terms(query)
    if said <= wanted:
        return 0.0
    brevity = min(LEAD_LENGTH[language_of(text)] / max(length(lead), 1), 1.0)
    return brevity * (coverage(wanted, said) if wanted else 1.0)


def strategy(text: str, keywords: Sequence[str]) -> list[Keyword]:
    whole, size, found = Folded.of(prose(text)), length(text), []
    headings = "\n".join(regex.findall(r"(?m)^##.*", prose(text)))
    for number, keyword in enumerate(keywords):
        count, part = density(whole, size, keyword)
        places = {"a heading": headings} if number else {"the title": title_of(text), "the opening": lead_of(text)}
        advice = [f"use it in {name}" for name, place in places.items() if not occurrences(Folded.of(place), keyword)]
        advice += ["use it in the text"] * (not count)
        advice += ["use it less"] * (count > STUFFING_FROM and part > Rules().max_keyword_density)
        found.append(Keyword(keyword, "secondary" if number else "primary", count, round(part, 4), advice))
    return found


def scores(text: str, query: str, keywords: Sequence[str], *, marked_up: bool) -> dict[str, int]:
    """Each from 0 to 100. They measure a page's form, and not how often it is cited."""
    sections = len(regex.findall(r"(?m)^##", prose(text))) + 1
    parts = {
        "answer_first": directness(lead_of(text), query, text),
        "structure": (bool(title_of(text)) + 2 * min(sections * SECTION_LENGTH / max(length(text), 1), 1)) / 3,
        "faq": min(len(questions_in(text)) / GOOD_FAQ, 1),
        "figures": min(len(numbers(text)) / GOOD_FAQ, 1),
        "readability": min(readability(text) / 60, 1),
        "structured_data": float(marked_up or "application/ld+json" in fold(text)),
    }
    if keywords:
        parts["keywords"] = fmean(
            max(1 - len(each.advice) / 3, 0) * bool(each.count) for each in strategy(text, keywords)
        )
    return {name: round(100 * part) for name, part in (parts | {"overall": fmean(parts.values())}).items()}


def json_ld(text: str, title: str, brand: str, keywords: Sequence[str]) -> dict[str, Any]:
    """It says only what the page does."""
    folded = Folded.of(text)
    article = {
        "@type": "Article",
        "headline": title,
        "description": " ".join(lead_of(text).split()),
        "inLanguage": language_of(text),
        "keywords": [keyword for keyword in keywords if occurrences(folded, keyword)],
        "about": {"@type": "Brand", "name": brand} if occurrences(folded, brand) else None,
    }
    questions = [
        {"@type": "Question", "name": pair.question, "acceptedAnswer": {"@type": "Answer", "text": pair.answer}}
        for pair in questions_in(text)
    ]
    faq = [{"@type": "FAQPage", "mainEntity": questions}] if questions else []
    return {"@context": "https://schema.org", "@graph": [{key: v for key, v in article.items() if v}, *faq]}


def script_tag(data: dict[str, Any]) -> str:
    """No text within it can close the tag."""
    written = json.dumps(data, ensure_ascii=False).replace("<", "\\u003c")
    return f'<script type="application/ld+json">{written}</script>'
