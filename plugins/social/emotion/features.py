"""What the fitted heads see of a reading. A change here, or to the lexicon, calls for training them again."""

import math
from itertools import pairwise

from hubbub.plugins.social.emotion.labels import PLACES
from hubbub.plugins.social.emotion.reading import Reading

GRAM_SIZES = (3, 4, 5)


def cue_features(reading: Reading) -> dict[str, float]:
    """They mean the same in any language."""
    point, length = reading.point, len(reading.words)
    features = {f"={name}": figure for name, figure in point._asdict().items()}
    features |= {f"={label}": math.tanh(weight) for label, weight in reading.weights.items() if label != "stress"}
    valences = [cue.weight * PLACES[cue.label].valence for cue in reading.cues]
    return features | {
        "=best": math.tanh(max([0, *valences])),
        "=worst": math.tanh(min([0, *valences])),
        "=density": math.tanh(2 * sum(valences) / math.sqrt(length + 1)),
        "=vader": math.tanh(sum(v for v, cue in zip(valences, reading.cues, strict=True) if cue.source == "vader")),
        "=loudness": reading.loudness,
        "=loud valence": reading.loudness * point.valence,
        "=asks": float(reading.asks),
    }


def word_features(reading: Reading) -> dict[str, float]:
    """Words, their pairs and their pieces, each kind as a unit vector."""
    words = [word for word in reading.words if word.lstrip("¬").isascii()]
    whole = {f"w {word}" for word in words} | {f"w {one} {other}" for one, other in pairwise(words)}
    padded = [f"<{word}>" for word in words if word.isalpha()]
    pieces = {word[at : at + size] for word in padded for size in GRAM_SIZES for at in range(len(word) - size + 1)}
    return {name: len(kind) ** -0.5 for kind in (whole, pieces) for name in sorted(kind)}
