"""Where averages are stored: one record for each agent, user and scope."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from hubbub.kernel import Agent
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.social.emotion.averages import Averages
from hubbub.plugins.social.emotion.settings import Config
from hubbub.schemas import ABSENT, OPERATOR, Audience, Batch, Conflict, Namespace, Provenance, Scope, Store, Table

AVERAGES = Table("emotion", "averages", Averages, personal=True)

MOST_PLACES = 1000
KEPT_HALF_LIVES = 6


@dataclass(frozen=True)
class Records:
    config: Config
    agent: Agent
    store: Store

    async def of(self, user: str, audience: Audience) -> dict[Scope, Averages]:
        found = await self.store.scan(AVERAGES, (self.agent.id, user), limit=MOST_PLACES, audience=audience)
        return {stored.provenance.scope: stored.value for stored in found if stored.provenance}

    async def update(self, user: str, scope: Scope, change: Callable[[Averages], Averages]) -> None:
        key, batch = (self.agent.id, user, scope.kind, scope.id), Batch()
        stored = await self.store.get(AVERAGES, key, audience=OPERATOR)
        averages = change(stored.value if stored else Averages())
        expires = averages.time + KEPT_HALF_LIVES * self.config.long_half_life_days * DAY
        batch.expect(AVERAGES, key, stored.version if stored else ABSENT)
        batch.put(AVERAGES, key, averages, provenance=Provenance(scope, (user,)), expires=expires)
        with suppress(Conflict):  # another process may have erased it, and then it must not come back
            await self.store.commit(batch, durable=False)

    async def erase(self, user: str) -> int:
        return await self.store.erase(AVERAGES, (self.agent.id, user), user)


@asynccontextmanager
async def open_records(config: Config, agent: Agent, store: Store) -> AsyncIterator[Records]:
    await store.open(Namespace(AVERAGES.namespace))
    yield Records(config, agent, store)
