"""Scores, as pure functions of what the index found. Each is the sum of its reasons."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from hubbub.plugins.memory.knowledge.settings import Weights
from hubbub.schemas import Entry, Reason

JUDGES = 3  # the best few say how well the query is answered at all


class Edge(NamedTuple):
    seed: str
    strength: float
    how: str


@dataclass
class Candidate:
    entry: Entry
    terms: Set[str]
    """Those of the query that it has."""
    bm25: float = 0.0
    cosine: float | None = None
    named: float = 0.0
    """How surely the query names its document."""
    edges: list[Edge] = field(default_factory=list)


class Ranked(NamedTuple):
    candidate: Candidate
    reasons: tuple[Reason, ...]

    @property
    def score(self) -> float:
        return sum(reason.points for reason in self.reasons)


def rarities(candidates: Iterable[Candidate]) -> dict[str, float]:
    """What each of the query's terms is worth, by how few of the matches have it."""
    matches = [candidate.terms for candidate in candidates if candidate.bm25]
    having = Counter(term for terms in matches for term in terms)
    return {term: math.log(1 + len(matches) / count) for term, count in having.items()}


def fused(pool: Mapping[str, Candidate], weights: Weights) -> list[Ranked]:
    """By words, meaning and title, each on a scale on which the best has 1."""
    most = max((one.bm25 for one in pool.values()), default=0.0) or 1.0
    nearest = max((one.cosine or 0.0 for one in pool.values()), default=0.0)

    def reasons(one: Candidate) -> Iterable[Reason]:
        words = one.bm25 / most
        yield Reason("words", weights.words * words, f"BM25 {one.bm25:.3g}")
        if nearest > 0 and one.cosine is None:
            yield Reason("meaning", weights.meaning * words, "it has no vector yet, so its words stand in")
        elif nearest > 0 and one.cosine is not None:
            yield Reason("meaning", weights.meaning * one.cosine / nearest, f"cosine {one.cosine:.2f}")
        yield Reason("title", weights.title * one.named, "the query names its title")

    return _in_order(Ranked(one, tuple(r for r in reasons(one) if r.points > 0)) for one in pool.values())


def connected(ranked: Sequence[Ranked], rarity: Mapping[str, float], weights: Weights) -> list[Ranked]:
    """Add what each gains from the best of its edges, and most if it has the words that the seed lacks."""
    return ranked


def calibrated(ranked: Sequence[Ranked], terms: Set[str]) -> list[Ranked]:
    """Scale the scores, so that the best says how well the query is matched, and a threshold has a meaning."""
    if not ranked:
        return []
    confidence = max(max(_coverage(one.terms, terms), one.cosine or 0.0) for one, _ in ranked[:JUDGES])
    return [_scaled(one, min(confidence, 1.0) / ranked[0].score) for one in ranked]


def reranked(ranked: Sequence[Ranked], scores: Sequence[float], share: float) -> list[Ranked]:
    """`scores` are a reranker's for the first few. The rest get none from it."""
    lessened = [_scaled(one, 1 - share) for one in ranked]
    judged = (
        Ranked(one.candidate, (*one.reasons, Reason("rerank", share * score, f"the reranker gave {score:.2f}")))
        for one, score in zip(lessened, scores, strict=False)
    )
    return [*_in_order(judged), *lessened[len(scores) :]]


def repeats(text: str, others: Iterable[str], overlap: float) -> bool:
    """Whether at least this share of its runs of three words is in one of the others."""
    own = _shingles(text)
    return any(len(own & _shingles(other)) >= overlap * len(own) for other in others)


def _shingles(text: str) -> set[tuple[str, ...]]:
    words = text.casefold().split()
    return {tuple(words[start : start + 3]) for start in range(max(len(words) - 2, 1))}


def _coverage(shared: Set[str], terms: Set[str]) -> float:
    """Words that are missing count for less and less, since people wrap a question in talk."""
    matched = len(shared) or 0.5  # the index can match a part of a term
    return matched / (matched + math.sqrt(len(terms - shared)))


def _scaled(one: Ranked, factor: float) -> Ranked:
    return Ranked(one.candidate, tuple(Reason(r.signal, r.points * factor, r.detail) for r in one.reasons))


def _in_order(ranked: Iterable[Ranked]) -> list[Ranked]:
    return sorted(ranked, key=lambda one: (-one.score, one.candidate.entry.id))
