"""The table `[plugins.memory.history]`."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from hubbub.kernel import Settings


class Weights(Settings):
    meaning: NonNegativeFloat = 0.6
    neighbours: NonNegativeFloat = 0.5
    sender: NonNegativeFloat = 0.6
    period: NonNegativeFloat = 1.0


class HistorySettings(Settings):
    recall: NonNegativeInt = 4
    max_parts: PositiveInt = 12
    results: PositiveInt = 5
    neighbours: int = Field(default=2, ge=0, le=20)
    candidates: PositiveInt = 60
    index_after: PositiveInt = 200
    weights: Weights = Weights()
