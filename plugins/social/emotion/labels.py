"""The labels, where each lies in valence, arousal and dominance, and the `Emotion` that they add up to."""

import math
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from hubbub.schemas import Emotion

Label = Literal[
    "joy", "love", "gratitude", "hope", "pride", "calm", "surprise",
    "sadness", "fear", "anger", "disgust", "shame", "stress", "weariness",
    "positive", "negative", "neutral",
]  # fmt: skip


class Point(NamedTuple):
    """Neutral is 0. Stress runs up to 1, and the others from -1 to 1."""

    valence: float = 0.0
    arousal: float = 0.0
    dominance: float = 0.0
    stress: float = 0.0

    def towards(self, other: "Point", share: float) -> "Point":
        return Point(*(mine + share * (theirs - mine) for mine, theirs in zip(self, other, strict=True)))

    def squashed(self) -> "Point":
        """A sum of any size, within range."""
        return Point(*map(math.tanh, self))


PLACES: Mapping[str, Point] = {
    "joy": Point(0.9, 0.5, 0.4),
    "love": Point(0.9, 0.3, 0.2),
    "gratitude": Point(0.7, 0.1, 0.1),
    "hope": Point(0.6, 0.2, 0.2),
    "pride": Point(0.8, 0.5, 0.8),
    "calm": Point(0.5, -0.8, 0.3),
    "surprise": Point(0.1, 0.8, -0.2),
    "sadness": Point(-0.9, -0.2, -0.6, 0.4),
    "fear": Point(-0.8, 0.7, -0.8, 0.9),
    "anger": Point(-0.8, 0.8, 0.4, 0.6),
    "disgust": Point(-0.8, 0.4, 0.1, 0.3),
    "shame": Point(-0.6, 0.2, -0.6, 0.5),
    "stress": Point(-0.7, 0.6, -0.5, 1.0),
    "weariness": Point(-0.5, -0.8, -0.4, 0.4),
    "positive": Point(0.7, 0.15, 0.2),
    "negative": Point(-0.7, 0.15, -0.2, 0.15),
    "neutral": Point(),
}
VAGUE = frozenset({"positive", "negative", "neutral"})
"""They name no feeling, and stand only where no other label does."""

LEAST_WEIGHT = 0.2
LEAST_VALENCE = 0.2
MOST_LABELS = 3


def total(weights: Iterable[tuple[str, float]]) -> Point:
    """The weighted sum of labels' places."""
    scaled = [[weight * figure for figure in PLACES[label]] for label, weight in weights]
    return Point(*map(sum, zip(*scaled, strict=True)))


def emotion_at(point: Point, weights: Mapping[str, float]) -> Emotion:
    named = [label for label, weight in weights.items() if weight >= LEAST_WEIGHT and label not in VAGUE]
    vague = "neutral" if abs(point.valence) < LEAST_VALENCE else "positive" if point.valence > 0 else "negative"
    return Emotion(
        valence=round((1 + point.valence) / 2, 3),
        arousal=round((1 + point.arousal) / 2, 3),
        dominance=round((1 + point.dominance) / 2, 3),
        stress=round(point.stress, 3),
        labels=tuple(sorted(named, key=lambda label: -weights[label])[:MOST_LABELS]) or (vague,),
    )


def point_of(emotion: Emotion) -> Point:
    return Point(2 * emotion.valence - 1, 2 * emotion.arousal - 1, 2 * emotion.dominance - 1, emotion.stress)
