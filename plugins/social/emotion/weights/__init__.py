"""Linear heads that were fitted on EmoBank (see NOTICE.md). Each is read on first use."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from operator import mul

import msgspec

from hubbub.plugins.social.emotion.labels import Point

UNIT = 1000  # weights are stored as whole thousandths
GAIN = 1.1  # EmoBank's ratings are means, which seldom stray more than 1 from the middle
EMBEDDERS = ("all-MiniLM-L6-v2", "paraphrase-multilingual-MiniLM-L12-v2")
PROBE = "What a day: the train was late, but dinner with old friends made up for it."
SAME_MODEL = 0.95  # as a cosine, which leaves room for a quantised copy


class Head(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    features: dict[str, tuple[int, int, int]]
    """For valence, arousal and dominance. There is no intercept: a text with no features is neutral."""
    vector: tuple[tuple[int, ...], ...] = ((), (), ())
    """The same three, over a text's embedding."""
    probe: tuple[int, ...] = ()
    """What that embedding model makes of `PROBE`. It is known by this, under any name and on any server."""
    multilingual: bool = False

    def judge(self, features: Mapping[str, float], vector: Sequence[float] = ()) -> Point:
        known = [(self.features[name], value) for name, value in features.items() if name in self.features]
        sums = (
            sum(weights[axis] * value for weights, value in known) + sum(map(mul, along, vector))
            for axis, along in enumerate(self.vector)
        )
        return Point(*(math.tanh(GAIN * each / UNIT) for each in sums))


@cache
def head(name: str) -> Head:
    return msgspec.json.decode((files(__name__) / f"{name}.json").read_bytes(), type=Head)


def head_for(probe: Sequence[float]) -> Head | None:
    """For the embedding model that gave this unit vector for `PROBE`."""
    alike = (each for each in map(head, EMBEDDERS) if len(each.probe) == len(probe))
    return next((each for each in alike if sum(map(mul, each.probe, probe)) / UNIT >= SAME_MODEL), None)
