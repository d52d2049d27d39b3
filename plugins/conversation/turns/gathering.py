"""Gathering the bundles of people who ask at the same moment. The first one's lane leads their turn."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

import trio

from hubbub.schemas import Batch, Chat, Clock, Merger, Message

T = TypeVar("T")


@dataclass(eq=False)
class Share:
    bundle: Sequence[Message]
    batch: Batch
    """What the reply policy staged."""


@dataclass
class _Gathering:
    shares: list[Share]
    sealed: bool = False
    over: trio.Event = field(default_factory=trio.Event)


@dataclass
class Gatherings:
    merger: Merger | None
    clock: Clock

    def __post_init__(self) -> None:
        self._open: dict[Chat, _Gathering] = {}
        self._bundling: dict[Chat, set[Callable[[], bool]]] = {}
        self._changed = trio.Event()

    @contextmanager
    def expecting(self, chat: Chat, is_calling: Callable[[], bool]) -> Iterator[None]:
        """While a lane that calls the bot bundles and decides, a gathering in its chat waits a little for it."""
        self._bundling.setdefault(chat, set()).add(is_calling)
        try:
            yield
        finally:
            self._bundling[chat].remove(is_calling)
            if not self._bundling[chat]:
                del self._bundling[chat]
            if chat in self._open:
                self._changed.set()
                self._changed = trio.Event()

    async def gather(self, share: Share, begin: Callable[[Sequence[Share]], Awaitable[T]]) -> T | None:
        """Lead, and give what `begin` makes of the shares; or follow, and give None once the leader is done."""
        chat, merger = share.bundle[0].chat, self.merger
        gathering = self._open.get(chat)
        if not merger or not merger.joins([], share.bundle):
            return await begin([share])
        if gathering and merger.joins([other.bundle for other in gathering.shares], share.bundle):
            await self._follow(gathering, share)
            return None
        gathering = self._open[chat] = _Gathering([share])
        try:
            await trio.sleep(max(share.bundle[-1].received + merger.window_seconds - self.clock.now(), 0))
            with trio.move_on_after(merger.window_seconds):
                while any(is_calling() for is_calling in self._bundling.get(chat, ())):
                    await self._changed.wait()
            self._seal(chat, gathering)
            return await begin(gathering.shares)
        finally:
            self._seal(chat, gathering)
            gathering.over.set()

    async def _follow(self, gathering: _Gathering, share: Share) -> None:
        gathering.shares.append(share)
        try:
            await gathering.over.wait()
        except trio.Cancelled:
            if gathering.sealed:  # too late to leave: whoever cancelled must find the turn in the store
                with trio.CancelScope(shield=True):
                    await gathering.over.wait()
            else:
                gathering.shares.remove(share)
            raise

    def _seal(self, chat: Chat, gathering: _Gathering) -> None:
        gathering.sealed = True
        if self._open.get(chat) is gathering:
            del self._open[chat]
