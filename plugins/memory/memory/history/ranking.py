"""Scoring messages. A short one means little by itself, so each shares in the scores of those around it."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set

from hubbub.plugins.common.spans import DAY
from hubbub.plugins.memory.memory.history.periods import Period
from hubbub.plugins.memory.memory.history.settings import Weights
from hubbub.schemas import Entry, Hit

REACH = 2
SHARES = {-2: 0.5, -1: 0.5, 1: 1.0, 2: 0.6}  # by place after the match: an answer follows its question
PAUSE = 6 * 3600  # which ends a conversation
AFTERMATH = 7 * DAY  # what happened on a day is often told soon after it
SUBSTANCE = 0.2


def own_scores(matched: Sequence[Hit], near: Sequence[Hit], weights: Weights) -> dict[str, float]:
    """By words, on a scale on which the best has 1; and by meaning, on one from the farthest to the nearest."""
    best = max((hit.score for hit in matched), default=1.0)
    scores = {hit.entry.id: hit.score / best for hit in matched}
    cosines = {hit.entry.id: hit.score for hit in near if hit.score > 0}
    floor, top = 0.9 * min(cosines.values(), default=0.0), max(cosines.values(), default=0.0)
    for name, cosine in cosines.items():
        scores[name] = scores.get(name, 0.0) + weights.meaning * (cosine - floor) / (top - floor)
    return scores


def ranked(
    own: Mapping[str, float],
    windows: Mapping[str, Sequence[Entry]],
    senders: Set[str],
    period: Period | None,
    weights: Weights,
) -> list[Hit]:
    """`windows` has the messages around each that has a score of its `own`. `senders` are named by the query."""
    entries, scores = dict[str, Entry](), defaultdict[str, float](float)
    for name, window in windows.items():
        middle = next(place for place, entry in enumerate(window) if entry.id == name)
        for distance, entry in enumerate(window, -middle):
            if not distance or (weights.neighbours and abs(entry.time - window[middle].time) <= PAUSE):
                entries[entry.id] = entry
                scores[entry.id] += own[name] * (weights.neighbours * SHARES[distance] if distance else 1)

    def boost(entry: Entry) -> float:
        by_sender = 1 + weights.sender * (entry.title in senders)
        return by_sender * (1 + weights.period * _timely(entry.time, period)) * _substance(entry.text)

    hits = [Hit(entry, scores[name] * boost(entry)) for name, entry in entries.items()]
    return sorted(hits, key=lambda hit: (-hit.score, -hit.entry.time, -hit.entry.place))


def _timely(time: float, period: Period | None) -> float:
    return max(1 - max(time - period.until, 0) / AFTERMATH, 0) if period and time >= period.since else 0


def _substance(text: str) -> float:
    """ "Thanks!" is seldom what anyone looks for."""
    return math.pow(min(len(text.encode()) / 400, 1), SUBSTANCE)
