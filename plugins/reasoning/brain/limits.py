"""What ends a task early: the halt that unwinds it, the watch on a loop, and the heartbeat."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import trio

from hubbub.plugins.reasoning.brain.settings import Config
from hubbub.schemas import ModelError, ToolCall, ToolResult

OF_A_LOOP = ("max_steps", "max_consecutive_failures", "repeated_call", "empty_answer")
"""These end a plan's step, and leave its task the chance of another way."""


class Halt(Exception):
    def __init__(self, reason: str, error: str = "", rejected: str = "") -> None:
        super().__init__(error or f"the task met its limit: {reason}")
        self.reason = reason
        self.rejected = rejected
        """With `malformed_output`, what the model wrote."""


class Stalled(ModelError):
    """A model gave no sign of life for the length of the heartbeat."""


class LoopWatch:
    """Counts one loop's rounds. Calls made together fail as one, since the model has had no chance to react."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._rounds = self._failures = self._empties = 0
        self._seen: Counter[tuple[str, str, str]] = Counter()

    def before_round(self) -> None:
        """The model still gets to answer after its last round."""
        if self._rounds == self._config.max_steps:
            raise Halt("max_steps")

    def after_round(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> None:
        """A call repeats only if its result does too, so polling for a change is no repeat.

        Nor is a call that follows each new piece of work, such as a save: a new success starts the counts again.
        """
        config = self._config
        self._rounds += 1
        self._empties = 0
        self._failures = 0 if any(result.status == "ok" for result in results) else self._failures + 1
        made = {
            (call.name, _canonical(call.arguments), result.content): result.status
            for call, result in zip(calls, results, strict=True)
        }
        if any(status == "ok" and each not in self._seen for each, status in made.items()):
            self._seen = Counter(self._seen.keys() - made.keys())
        self._seen.update(made.keys())
        if self._failures >= config.max_consecutive_failures:
            raise Halt("max_consecutive_failures")
        if not self._failures and all(self._seen[each] >= config.max_repeats for each in made):
            raise Halt("repeated_call")

    def after_empty_answer(self) -> None:
        self._empties += 1
        if self._empties > self._config.empty_retries:
            raise Halt("empty_answer", "the model gave only empty answers")


def _canonical(arguments: str) -> str:
    return json.dumps(json.loads(arguments), sort_keys=True)


class Heartbeat:
    """Over a task's own code. A model call and a tool have their own limits, and a wait suspends the turn."""

    def __init__(self, seconds: float) -> None:
        self.scope, self._seconds, self._resting = trio.move_on_after(seconds), seconds, 0

    @contextmanager
    def rest(self) -> Iterator[None]:
        self._resting += 1
        self.scope.deadline = math.inf
        try:
            yield
        finally:
            self._resting -= 1
            if not self._resting:
                self.scope.deadline = trio.current_time() + self._seconds
