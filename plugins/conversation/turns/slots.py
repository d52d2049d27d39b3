"""The caps on running turns. Chats take free slots in rotation, so a flood in one starves no other."""

from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

from hubbub.schemas import Scope


class Slots:
    def __init__(self, total: int, per_chat: int) -> None:
        self._free, self._per_chat = total, per_chat
        self._running: Counter[Scope] = Counter()
        self._queues: dict[Scope, deque[trio.Event]] = {}  # the first has waited longest for a slot

    @asynccontextmanager
    async def hold(self, chat: Scope) -> AsyncIterator[None]:
        self._queues.setdefault(chat, deque()).append(ticket := trio.Event())
        try:
            self._hand_out()
            await ticket.wait()
            yield
        finally:
            self._give_back(chat, ticket)
            self._hand_out()

    def _hand_out(self) -> None:
        while self._free and (chat := next((c for c in self._queues if self._running[c] < self._per_chat), None)):
            queue = self._queues.pop(chat)
            queue.popleft().set()
            self._free -= 1
            self._running[chat] += 1
            if queue:
                self._queues[chat] = queue

    def _give_back(self, chat: Scope, ticket: trio.Event) -> None:
        if ticket.is_set():
            self._free += 1
            self._running[chat] -= 1
            if not self._running[chat]:
                del self._running[chat]
        else:
            self._queues[chat].remove(ticket)
            if not self._queues[chat]:
                del self._queues[chat]
