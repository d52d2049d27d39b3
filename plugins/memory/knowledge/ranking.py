"""Scores, as pure functions of what the index found. Each is the sum of its reasons."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from hubbub.plugins.memory.knowledge.settings import Weights
from hubbub.schemas import Entry, Reason

JUDGES = 3  # the best few say how well the query is answered at all
SEED_POWER = 2  # a doubtful seed counts for little

_WORDS = re.compile(r"[\u3040-\u9fff]|\w+")


class Edge(NamedTuple):
    seed: str
    """An entry's id, or empty for the query itself."""
    strength: float
    how: str


@dataclass
class Candidate:
    entry: Entry
    terms: Set[str] = frozenset()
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
    scores = {one.candidate.entry.id: one for one in ranked}
    best = max((one.score for one in ranked), default=0.0) or 1.0

    def gain(one: Candidate, edge: Edge) -> tuple[Reason, ...]:
        seed = scores.get(edge.seed)
        lacking = {term: worth for term, worth in rarity.items() if not seed or term not in seed.candidate.terms}
        supplied = sum(worth for term, worth in lacking.items() if term in one.terms) / (sum(lacking.values()) or 1)
        pull = edge.strength * best * ((seed.score / best) ** SEED_POWER if seed else 1)
        bridge = Reason("bridge", pull * weights.bridge * supplied, "it has words of the query that the other lacks")
        return tuple(r for r in (Reason("link", pull * weights.link, edge.how), bridge) if r.points > 0)

    def gained(one: Candidate) -> tuple[Reason, ...]:
        gains = (gain(one, edge) for edge in one.edges)
        return max(gains, key=lambda reasons: sum(reason.points for reason in reasons), default=())

    return _in_order(Ranked(one, (*reasons, *gained(one))) for one, reasons in ranked)


def calibrated(ranked: Sequence[Ranked], terms: Set[str]) -> list[Ranked]:
    """Scale the scores, so that the best says how well the query is matched, and a threshold has a meaning."""
    if not (ranked := [one for one in ranked if one.score > 0]):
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
    words = _WORDS.findall(text.casefold())
    return {tuple(words[start : start + 3]) for start in range(max(len(words) - 2, 1))}


def _coverage(shared: Set[str], terms: Set[str]) -> float:
    """Words that are missing count for less and less, since people wrap a question in talk."""
    matched = len(shared) or 0.5  # the index can match a part of a term
    return matched / (matched + math.sqrt(len(terms - shared)))


def _scaled(one: Ranked, factor: float) -> Ranked:
    return Ranked(one.candidate, tuple(Reason(r.signal, r.points * factor, r.detail) for r in one.reasons))


def _in_order(ranked: Iterable[Ranked]) -> list[Ranked]:
    return sorted(ranked, key=lambda one: (-one.score, one.candidate.entry.id))
