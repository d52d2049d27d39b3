"""How likely a line is to be meant for the bot: boosted trees, which `tests/evals/train_scorer.py` fits."""

import json
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from hubbub.plugins.conversation.reply_policy import words
from hubbub.plugins.conversation.reply_policy.features import Scene

WEIGHTS = Path(__file__).with_name("weights.json")
MISSPELT = 0.75


def score(scene: Scene, bot: str, names: Sequence[str]) -> float:
    """From 0 to 1. A bot that wrote none of the earlier lines can be meant only by name."""
    if bot not in scene.spoke:
        if any(words.find_name(scene.line.text, name) >= 0 for name in names):
            return 1.0
        word, set_off = scene.opening
        return MISSPELT if set_off and scene.line.to <= {bot} and words.misspelt(word, names) else 0.0
    features, (total, trees) = scene.features(bot, names), _model()
    for node in trees:
        while node.__class__ is list:
            node = node[2] if features[node[0]] <= node[1] else node[3]
        total += node
    return 1 / (1 + math.exp(-total))


@cache
def _model() -> tuple[float, list[Any]]:
    """The bias, and the trees. A node is a number, or a feature, a bound, and the nodes up to and above it."""
    model = json.loads(WEIGHTS.read_bytes())
    return model["bias"], model["trees"]
