"""What a suspended turn waits for. A wait ends once: by its signal or by its deadline, whichever commits first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import msgspec
from msgspec.structs import replace

from hubbub.kernel import Agent
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.conversation.turns.records import TIMERS, WAITS, Wait
from hubbub.schemas import ABSENT, OPERATOR, Batch, Clock, Lane, Lease, Provenance, Store, Stored, encode


@dataclass
class Waits:
    agent: Agent
    store: Store
    clock: Clock

    def __post_init__(self) -> None:
        self.on_begin: Callable[[], None] = lambda: None
        self.on_end: Callable[[Lane], None] = lambda _: None

    async def get(self, key: str) -> Stored[Wait] | None:
        return await self.store.get(WAITS, (self.agent.id, key), audience=OPERATOR)

    async def all(self, keys: Sequence[str]) -> list[Stored[Wait]]:
        return [stored for key in keys if (stored := await self.get(key))]

    def is_due(self, wait: Wait) -> bool:
        return wait.over or wait.deadline <= self.clock.now()

    def begin(self, batch: Batch, key: str, wait: Wait, provenance: Provenance, lease: Lease) -> None:
        # If a command is killed, nobody will ever clear its timers.
        expires = wait.deadline + DAY if lease.transient else None
        batch.expect(WAITS, (self.agent.id, key), ABSENT)
        batch.put(WAITS, (self.agent.id, key), wait, provenance=provenance, expires=expires)
        batch.put(TIMERS, (self.agent.id, wait.partition, key), wait.lane, due=wait.deadline, expires=expires)
        batch.after_commit(self.on_begin)

    async def end(self, stored: Stored[Wait], result: object, batch: Batch | None = None) -> bool:
        """Give a wait its result, together with `batch`. False if something else ended it first."""
        wait, both = stored.value, Batch().extend(batch or Batch())
        if wait.over:
            return False
        both.expect(WAITS, stored.key, stored.version)
        ended = replace(wait, over=True, result=msgspec.Raw(encode(result)))
        both.put(WAITS, stored.key, ended, provenance=stored.provenance)
        both.put(TIMERS, (self.agent.id, wait.partition, stored.key[1]), wait.lane, due=0)
        both.after_commit(partial(self.on_end, wait.lane))
        return await self.store.commit_each([both]) != [None]

    def clear(self, batch: Batch, key: str, partition: str) -> None:
        batch.delete(WAITS, (self.agent.id, key))
        batch.delete(TIMERS, (self.agent.id, partition, key))
