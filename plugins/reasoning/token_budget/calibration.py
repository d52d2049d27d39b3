"""What each model's reported usage, and its refusals, teach about its tokens and its window."""

import math
from dataclasses import dataclass

from hubbub.plugins.reasoning.token_budget.meter import Meter, weigh_request
from hubbub.schemas import Clock, ModelRequest

LOWEST = Meter(0.8, 0.5)  # above what most models need, since the next text may be denser than the last
HIGHEST = 3.0
BELIEVABLE = 0.3, 4.0  # a report, as a multiple of the estimate
LEAST_SAMPLE = 100  # tokens; below that, a report is mostly the chat template
MARGIN = 1.05
DESCENT = 0.2
LEAST_CEILING = 1536
CEILING_SECONDS = 3600


@dataclass
class Calibration:
    clock: Clock

    def __post_init__(self) -> None:
        self._meters: dict[str, Meter] = {}
        self._ceilings: dict[str, tuple[int, float]] = {}

    def meter(self, model: str) -> Meter:
        return self._meters.get(model, Meter())

    def ceiling(self, model: str) -> int | None:
        """A size that it should take, if it has lately refused a request that seemed to fit."""
        tokens, until = self._ceilings.get(model, (0, -math.inf))
        return tokens if self.clock.now() < until else None

    def reported(self, model: str, request: ModelRequest, tokens: int) -> None:
        """A scale rises at once and falls slowly. The kind of text that dominates the request takes the correction."""
        if tokens < LEAST_SAMPLE or any(message.images for message in request.messages):
            return
        narrow, wide = weigh_request(request)
        if not BELIEVABLE[0] * (narrow + wide) <= tokens <= BELIEVABLE[1] * (narrow + wide):
            return
        old, wanted = self.meter(model), tokens * MARGIN
        if wide > narrow / 2:
            seen = (wanted - narrow * old.narrow * LOWEST.narrow) / wide  # its ASCII may be cheaper than we think
            self._meters[model] = Meter(old.narrow, _towards(old.wide, max(seen, LOWEST.wide)))
        else:
            seen = (wanted - wide * old.wide) / narrow
            self._meters[model] = Meter(_towards(old.narrow, max(seen, LOWEST.narrow)), old.wide)

    def refused(self, model: str, request: ModelRequest) -> None:
        tokens = max(self.meter(model).request(request) * 2 // 3, LEAST_CEILING)
        self._ceilings[model] = min(tokens, self.ceiling(model) or tokens), self.clock.now() + CEILING_SECONDS


def _towards(scale: float, seen: float) -> float:
    return round(min(max(seen, scale + (seen - scale) * DESCENT), HIGHEST), 3)
