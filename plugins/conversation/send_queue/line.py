"""What is held in memory for a chat, while it has something to send or had within the pacing interval."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import trio

from hubbub.plugins.conversation.common import Shift
from hubbub.schemas import Key, Part


class Pace:
    """Shared by a channel and its threads, which take turns."""

    def __init__(self) -> None:
        self.free_at = -math.inf
        self._queue = trio.StrictFIFOLock()

    async def wait(self) -> None:
        """Look at `free_at` again before sending: another thread may have moved it."""
        if self.free_at > trio.current_time() or self._queue.locked():
            async with self._queue:
                await trio.sleep_until(self.free_at)

    def hold(self, seconds: float) -> None:
        self.free_at = max(self.free_at, trio.current_time() + seconds)


@dataclass
class Line:
    key: Key
    shift: Shift
    pace: Pace
    empty: trio.Event = field(default_factory=trio.Event)
    changed: bool = False
    """The stored queue has changed since the worker read it."""
    urgent: bool = False
    """It may hold a pre-reply, so all of it must be read."""
    doubtful: bool = False
    """A crash may have caught its head on the way out."""
    failures: int = 0
    retry_at: float = -math.inf
    in_hand: Sequence[Part] = ()
    """What the worker is sending or rewriting."""
    put_down: trio.Event = field(default_factory=trio.Event)
    _waiting: trio.CancelScope = field(default_factory=trio.CancelScope)

    def wake(self) -> None:
        self.changed = True
        self._waiting.cancel()
        if self.empty.is_set():
            self.empty = trio.Event()

    @contextmanager
    def until_changed(self) -> Iterator[None]:
        with trio.CancelScope() as self._waiting:
            if self.changed:
                self._waiting.cancel()
            yield

    @contextmanager
    def holding(self, parts: Sequence[Part]) -> Iterator[None]:
        self.in_hand, self.put_down = parts, trio.Event()
        try:
            with self.shift.finishing():
                yield
        finally:
            self.in_hand = ()
            self.put_down.set()
