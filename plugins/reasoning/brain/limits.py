"""What ends a task early: the halt that unwinds it, the watch on a loop, and the heartbeat."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import trio

from hubbub.plugins.reasoning.brain.settings import Config
from hubbub.schemas import ModelError, Phrase, ToolCall, ToolResult

NOTICES = {
    "max_steps": Phrase("I could not finish this within my step limit.", "步骤已达上限，我没能完成这件事。"),
    "max_replans": Phrase("I tried several plans, and none got all the way.", "我试了几个方案，都没能全部完成。"),
    "max_consecutive_failures": Phrase("I stopped after several failures in a row.", "连续失败了几次，我先停下了。"),
    "repeated_call": Phrase("I was going round in circles, so I stopped.", "我在重复同样的操作，所以先停下了。"),
    "heartbeat_timeout": Phrase("I was making no progress, so I stopped.", "一直没有进展，我先停下了。"),
    "request_too_long": Phrase("That is more than my model can take in.", "内容太长，我的模型处理不了。"),
}
UNFINISHED = Phrase("I could not finish this.", "我没能完成这件事。")
OF_A_LOOP = ("max_steps", "max_consecutive_failures", "repeated_call", "empty_answer")
"""These end a plan's step, and leave its task the chance of another way."""


class Halt(Exception):
    def __init__(self, reason: str, error: str = "") -> None:
        super().__init__(error or f"the task met its limit: {reason}")
        self.reason = reason


class Stalled(ModelError):
    """A model gave no sign of life for the length of the heartbeat."""


class LoopWatch:
    """Counts one loop's rounds. Calls made together fail as one, since the model has had no chance to react."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._rounds = self._failures = self._empties = 0
        self._seen: Counter[int] = Counter()

    def before_round(self) -> None:
        """The model still gets to answer after its last round."""
        if self._rounds == self._config.max_steps:
            raise Halt("max_steps")

    def after_round(self, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> None:
        """A call repeats only if its result does too, so polling for a change is no repeat."""
        config = self._config
        self._rounds += 1
        self._failures = 0 if any(result.status == "ok" for result in results) else self._failures + 1
        made = {
            hash((c.name, *sorted(c.arguments.strip("{} ").replace(" ", "").split(",")), r.content))
            for c, r in zip(calls, results, strict=True)
        }
        self._seen.update(made)
        if self._failures >= config.max_consecutive_failures:
            raise Halt("max_consecutive_failures")
        if not self._failures and all(self._seen[each] >= config.max_repeats for each in made):
            raise Halt("repeated_call")

    def after_empty_answer(self) -> None:
        self._empties += 1
        if self._empties > self._config.empty_retries:
            raise Halt("empty_answer", "the model gave only empty answers")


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
