"""The paid servers, within each person's daily allowance. They report no tokens, so `spending` cannot count them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hubbub.kernel import Agent, Instance
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.tools.media.settings import Server
from hubbub.schemas import ABSENT, AttachmentError, Batch, Clock, Conflict, Namespace, Store, Table

if TYPE_CHECKING:
    from hubbub.plugins.tools.media.servers import Client


NAMESPACE = Namespace("media")
USES = Table("media", "uses", tuple[float, ...])  # (agent, what, user): the times of the last day's


@dataclass(frozen=True)
class Allowance:
    instance: Instance
    agent: Agent
    store: Store
    clock: Clock

    async def client(self, server: Server, what: str, user: str) -> "Client":
        """For one use, which it counts."""
        from hubbub.plugins.tools.media.servers import Client  # httpx2 is slow to import

        while True:
            stored, now, batch = (
                await self.store.get(USES, key := (self.agent.id, what, user)),
                self.clock.now(),
                Batch(),
            )
            recent = [time for time in (stored.value if stored else ()) if time > now - DAY]
            if len(recent) >= server.max_per_day:
                raise AttachmentError(f"one person can have {server.max_per_day} {what} a day")
            batch.expect(USES, key, stored.version if stored else ABSENT)
            batch.put(USES, key, (*recent, now), expires=now + DAY)
            with suppress(Conflict):
                await self.store.commit(batch, durable=False)
                return Client(server, self.instance)


@asynccontextmanager
async def open_allowance(instance: Instance, agent: Agent, store: Store, clock: Clock) -> AsyncIterator[Allowance]:
    await store.open(NAMESPACE)
    yield Allowance(instance, agent, store, clock)
