"""The `model_pool` plugin: what the routers of all agents know of each model. `router` enables it."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import trio

from hubbub.kernel import Manifest, hookimpl

LONGEST_REST = 8  # times the first


@dataclass
class Health:
    """Rests a model after `tolerance` failures in a row, and for twice as long after each further one."""

    tolerance: int = 1
    failures: int = 0
    failed_at: float = -math.inf
    rests_until: float = -math.inf
    on_trial: bool = False
    """One call is finding out whether it is back, so the others need not."""

    @property
    def suspect(self) -> bool:
        return self.failures >= self.tolerance

    @property
    def resting(self) -> bool:
        return self.suspect and (self.on_trial or trio.current_time() < self.rests_until)

    def fail(self, began: float, rest_seconds: float) -> None:
        if began >= self.failed_at or not self.suspect:  # calls that went down together are one failure
            self.failures += 1
        self.failed_at = trio.current_time()
        self.rests_until = self.failed_at + rest_seconds * min(
            2 ** min(self.failures - self.tolerance, 8), LONGEST_REST
        )


@dataclass
class Station:
    """One model's queue and health."""

    slots: trio.CapacityLimiter = field(default_factory=lambda: trio.CapacityLimiter(math.inf))
    reachable: Health = field(default_factory=Health)
    fit_for: defaultdict[str, Health] = field(default_factory=lambda: defaultdict(lambda: Health(tolerance=3)))
    """By stage. A refusal or a late answer may be one request's fault, and says nothing of other stages."""
    closed_until: float = -math.inf
    """As its server asked."""

    def health(self, stage: str) -> tuple[Health, Health]:
        return self.reachable, self.fit_for[stage]

    def resting(self, stage: str) -> bool:
        return trio.current_time() < self.closed_until or any(health.resting for health in self.health(stage))


class Pool:
    def __init__(self) -> None:
        self.stations: defaultdict[str, Station] = defaultdict(Station)


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process")


@hookimpl
def services() -> list[object]:
    return [Pool]
