"""Names that a platform tells only when asked: the bot's own, people's, and those of chats."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

import trio

from hubbub.plugins.adapters.common.link import Link
from hubbub.plugins.adapters.common.recent import Recent

K = TypeVar("K")

FRESH_SECONDS = 300
FAILED_SECONDS = 60
PATIENCE_SECONDS = 1
REMEMBERED = 10_000
MAX_ASKING = 64


@dataclass
class _Name:
    text: str
    until: float


class Names(Generic[K]):
    """It asks in the background, and is waited for only briefly. After a failure, the last name stands."""

    def __init__(self, link: Link, what: str, ask: Callable[[K], Awaitable[str]]) -> None:
        self._link, self._what, self._ask = link, what, ask
        self._known: Recent[K, _Name] = Recent(REMEMBERED)
        self._asking: dict[K, trio.Event] = {}
        self._prompt = True  # false from a wait in vain to the next answer in time, and nobody waits meanwhile

    async def get(self, key: K) -> str:
        await self.settle([key])
        return self.last(key)

    async def settle(self, keys: Iterable[K]) -> None:
        """Ask for those that are not fresh, and give the answers a moment to come."""
        awaited = [answered for key in keys if (answered := self.request(key)) is not None]
        if awaited and self._prompt:
            with trio.move_on_after(PATIENCE_SECONDS):
                for answered in awaited:
                    await answered.wait()
                return
            self._prompt = False

    def request(self, key: K) -> trio.Event | None:
        """What to wait for, if anything."""
        if (known := self._known.get(key)) and known.until > trio.current_time():
            return None
        if key not in self._asking and len(self._asking) < MAX_ASKING:
            self._asking[key] = trio.Event()
            self._link.start_soon(lambda: self._learn(key))
        return self._asking.get(key)

    def last(self, key: K) -> str:
        return known.text if (known := self._known.get(key)) else ""

    def fresh(self, key: K) -> str:
        return known.text if (known := self._known.get(key)) and known.until > trio.current_time() else ""

    def put(self, key: K, name: str) -> None:
        self._known.put(key, _Name(name, trio.current_time() + FRESH_SECONDS))

    def expire(self, key: K) -> None:
        if known := self._known.get(key):
            known.until = float("-inf")

    async def _learn(self, key: K) -> None:
        began = trio.current_time()
        try:
            name = await self._link.attempt(self._what, self._ask(key))
        finally:
            self._asking.pop(key).set()
        if name is None:
            self._known.put(key, _Name(self.last(key), trio.current_time() + FAILED_SECONDS))
        else:
            self.put(key, name)
        self._prompt |= trio.current_time() - began < PATIENCE_SECONDS
