"""A circuit breaker for each tool, so that one that is down costs nobody its time limit."""

from dataclasses import dataclass, field

import trio

from hubbub.plugins.reasoning.brain.settings import Config


@dataclass
class Breakers:
    config: Config
    _failures: dict[str, int] = field(default_factory=dict, init=False)
    _shut_until: dict[str, float] = field(default_factory=dict, init=False)

    def seconds_left(self, name: str) -> float:
        return max(self._shut_until.get(name, 0) - trio.current_time(), 0) if name in self._shut_until else 0

    def begin(self, name: str) -> None:
        """After a rest, one call tries the tool, and the others stay out until it has an outcome."""
        if name in self._shut_until:
            self._shut(name)

    def succeeded(self, name: str) -> None:
        self._failures.pop(name, None)
        self._shut_until.pop(name, None)

    def failed(self, name: str) -> None:
        self._failures[name] = self._failures.get(name, 0) + 1
        if self._failures[name] >= self.config.breaker_failures:
            self._shut(name)

    def _shut(self, name: str) -> None:
        self._shut_until[name] = trio.current_time() + self.config.breaker_seconds
