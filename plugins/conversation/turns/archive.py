"""Reading stored turns, and what a replay needs beside their steps."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from hashlib import sha256

from msgspec.structs import replace

from hubbub.kernel import Agent
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.conversation.turns.history import RECENT, History
from hubbub.plugins.conversation.turns.records import STEPS, TURNS
from hubbub.plugins.conversation.turns.settings import Config
from hubbub.plugins.conversation.turns.steering import calls
from hubbub.plugins.conversation.turns.surroundings import surrounded
from hubbub.schemas import (
    OPERATOR,
    Batch,
    Clock,
    Equipment,
    LookedUp,
    Lookup,
    Scene,
    Step,
    Store,
    Stored,
    StoreError,
    Table,
    TurnRecord,
    encode,
)

EQUIPMENT = Table("turns", "equipment", Equipment)  # (agent, checksum)
SWEEP_SECONDS = 600

_PAGE = 200
_REMEMBERED = 256


@dataclass
class Archive:
    config: Config
    agent: Agent
    store: Store
    history: History
    clock: Clock

    def __post_init__(self) -> None:
        self._written: dict[str, float] = {}
        self._swept = -math.inf

    async def get(self, turn_id: str) -> TurnRecord | None:
        found = await self.store.get(TURNS, (self.agent.id, turn_id), audience=OPERATOR)
        return found.value if found else None

    async def steps(self, turn_id: str) -> Sequence[Step]:
        found: list[Stored[Step]] = []
        while page := await self.store.scan(
            STEPS, (self.agent.id, turn_id), after=found[-1].key if found else None, limit=_PAGE, audience=OPERATOR
        ):
            found += page
        return sorted((stored.value for stored in found), key=lambda step: step.order)

    async def recent(self, limit: int, before: str | None = None) -> Sequence[TurnRecord]:
        agent = self.agent.id
        after = (agent, before) if before else None
        found = await self.store.scan(TURNS, (agent,), after=after, limit=limit, reverse=True, audience=OPERATOR)
        return [stored.value for stored in found]

    async def scene(self, record: TurnRecord) -> Scene:
        messages, last = record.messages, record.messages[-1]
        audience = last.audience(self.agent.id)
        then = self.history.as_of(record.reset)
        context, _ = await then.context(messages, audience, record.history_until)
        earlier = await self.history.inbox.recent(last.chat, audience, last.position or None, RECENT)
        people = sorted((m for m in earlier if not m.agent), key=lambda m: m.sender.id == last.sender.id)
        called = any(calls(message, self.agent.names) for message in messages[1:])
        language = await self.history.language([*people, *messages])

        async def as_told(_: Lookup) -> LookedUp:
            return record.looked_up or LookedUp()

        return Scene(
            context=replace(await surrounded(context, record, then, audience, as_told), language=language),
            conversations=then,
            language=language,
            optional=bool(record.verdict and record.verdict.optional) and not called,
        )

    def keep(self, batch: Batch, equipment: Equipment) -> str:
        checksum, now = sha256(encode(equipment)).hexdigest()[:16], self.clock.now()
        if now - self._written.get(checksum, -math.inf) > DAY:  # written daily, so that it outlasts its turns
            if len(self._written) >= _REMEMBERED:
                self._written.clear()
            expires = now + (2 * self.config.keep_days + 2) * DAY
            batch.put(EQUIPMENT, (self.agent.id, checksum), equipment, expires=expires)
            batch.after_commit(partial(self._written.__setitem__, checksum, now))
        return checksum

    async def equipment(self, checksum: str) -> Equipment | None:
        found = await self.store.get(EQUIPMENT, (self.agent.id, checksum))
        return found.value if found else None

    async def sweep(self) -> None:
        """A store sweeps by itself only under `hubbub run`, which some people never use."""
        if (now := self.clock.now()) - self._swept > SWEEP_SECONDS:
            self._swept = now
            with suppress(StoreError):  # the turn's own commit will say what is wrong
                await self.store.sweep(now)
