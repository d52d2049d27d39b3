"""Which memories bear on a query, and which most."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass

from hubbub.schemas import Fact

LEAST_COVERAGE = 0.4  # of the best candidate's


@dataclass(frozen=True)
class Candidate:
    fact: Fact
    shared: Set[str]
    """The query's terms that it has."""
    similarity: float = 0.0


def relevant(candidates: Sequence[Candidate], min_similarity: float) -> list[Fact]:
    """Best first, and of equals the newest.

    The index's own scores are of no use here: one scope may hold a single fact and another a thousand.
    """
    having = Counter(term for candidate in candidates for term in candidate.shared)
    weights = [sum(having[term] ** -0.5 for term in sorted(candidate.shared)) for candidate in candidates]
    best = max(weights, default=0.0) or 1.0
    scored = [
        (weight / best + candidate.similarity, candidate.fact)
        for candidate, weight in zip(candidates, weights, strict=True)
        if weight / best >= LEAST_COVERAGE or (candidate.similarity and candidate.similarity >= min_similarity)
    ]
    return [fact for _, fact in sorted(scored, key=lambda pair: (-pair[0], -pair[1].time, pair[1].id))]
