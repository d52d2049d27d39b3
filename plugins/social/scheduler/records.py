"""Schedules in the store."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Literal

import trio

from hubbub.kernel import Agent
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.social.common import PAGE, scan_all
from hubbub.plugins.social.scheduler.times import Timing
from hubbub.schemas import (
    OPERATOR,
    Audience,
    Batch,
    Chat,
    Clock,
    Conflict,
    Key,
    Language,
    Namespace,
    Provenance,
    Sender,
    Store,
    Stored,
    Table,
    ToolCall,
    Value,
)

KEEP_SECONDS = 30 * DAY  # after a last run, whose turn may still have to read it


class Schedule(Value, frozen=True, kw_only=True):
    id: str
    chat: Chat
    askers: tuple[Sender, ...]
    """Its creator, and then the other senders of a merged turn."""
    kind: Literal["task", "reminder", "call"]
    text: str
    call: ToolCall | None = None
    timing: Timing
    language: Language = "en"
    paused: bool = False
    hurried: bool = False
    """Someone asked to run it now."""
    hurried_at: float = 0.0
    """When the last message that asked for that came."""
    runs: int = 0

    @property
    def users(self) -> list[str]:
        return [f"{self.chat.adapter}:{asker.id}" for asker in self.askers]

    @property
    def run_id(self) -> str:
        """Of its latest run's message."""
        return f"schedule/{self.id}/{self.runs}"


NAMESPACE = Namespace("scheduler")
SCHEDULES = Table("scheduler", "schedules", Schedule, personal=True)  # (agent, adapter, chat, id), with its due time
OWNED = Table("scheduler", "owned", tuple[str, ...], personal=True)  # (agent, user, id): the key of an open one


@dataclass
class Schedules:
    agent: Agent
    store: Store
    clock: Clock
    changed: trio.Event = field(default_factory=trio.Event)
    counting: trio.Lock = field(default_factory=trio.Lock)
    """Held from the check of a quota to the commit."""

    def of(self, agent: Agent) -> "Schedules":
        """Another agent's timer finds a change at its next look."""
        return self if agent.id == self.agent.id else Schedules(agent, self.store, self.clock)

    async def get(self, chat: Chat, schedule_id: str, audience: Audience) -> Stored[Schedule] | None:
        return await self.store.get(SCHEDULES, self._key(chat, schedule_id), audience=audience)

    async def in_chat(self, chat: Chat, audience: Audience) -> list[Schedule]:
        return [stored.value for stored in await scan_all(self.store, SCHEDULES, self._key(chat), audience)]

    async def of_user(self, user: str, limit: int = PAGE) -> list[Schedule]:
        """The open ones, in every chat."""
        keys = await self.store.scan(OWNED, (self.agent.id, user), limit=limit, audience=OPERATOR)
        found = [await self.store.get(SCHEDULES, key.value, audience=OPERATOR) for key in keys]
        return [stored.value for stored in found if stored]

    def put(self, batch: Batch, schedule: Schedule, provenance: Provenance | None) -> None:
        key, coming = self._key(schedule.chat, schedule.id), schedule.timing.next
        due = 0.0 if schedule.hurried else None if schedule.paused else coming
        expires = self.clock.now() + KEEP_SECONDS if coming is None else None
        batch.put(SCHEDULES, key, schedule, provenance=provenance, due=due, expires=expires)
        for user in schedule.users:
            if coming is None:
                batch.delete(OWNED, (self.agent.id, user, schedule.id))
            else:
                batch.put(OWNED, (self.agent.id, user, schedule.id), key, provenance=provenance)
        batch.after_commit(lambda: self.changed.set())

    def replace(self, batch: Batch, stored: Stored[Schedule], schedule: Schedule | None) -> None:
        """Unless it has changed meanwhile. None deletes it."""
        batch.expect(SCHEDULES, stored.key, stored.version)
        if schedule:
            return self.put(batch, schedule, stored.provenance)
        batch.delete(SCHEDULES, stored.key)
        for user in stored.value.users:
            batch.delete(OWNED, (self.agent.id, user, stored.value.id))

    async def change(self, schedule: Schedule, how: Callable[[Schedule], Schedule | None]) -> Schedule | None:
        """It races the timer, and so commits by itself."""
        while stored := await self.get(schedule.chat, schedule.id, OPERATOR):
            self.replace(batch := Batch(), stored, changed := how(stored.value))
            with suppress(Conflict):
                await self.store.commit(batch)
                return changed
        return None

    def _key(self, chat: Chat, *schedule_id: str) -> Key:
        return self.agent.id, chat.adapter, chat.id, *schedule_id


@asynccontextmanager
async def open_schedules(agent: Agent, store: Store, clock: Clock) -> AsyncIterator[Schedules]:
    await store.open(NAMESPACE)
    yield Schedules(agent, store, clock)
