"""What `proactive` stores: switches, times and figures, and nobody's words."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from hubbub.kernel import Agent
from hubbub.plugins.social.common import scan_all
from hubbub.plugins.social.proactive.settings import Config
from hubbub.schemas import OPERATOR, Chat, Initiative, Initiatives, Key, Namespace, Store, Stored, Table

KEPT = 250


class Attempt(Initiative, frozen=True, kw_only=True):
    heeded: bool = False
    """Someone took it up."""


NAMESPACE = Namespace("proactive")
ATTEMPTS = Table("proactive", "attempts", tuple[Attempt, ...])  # (adapter, chat): every agent's, oldest first
SWITCHES = Table("proactive", "switches", bool)  # (agent, adapter, chat): overrides the config
DEADLINES = Table("proactive", "deadlines", float)  # (agent, turn): after it, the turn's words stay unsaid


@dataclass(frozen=True)
class Records:
    config: Config
    agent: Agent
    store: Store

    def key(self, chat: Chat) -> Key:
        return self.agent.id, chat.adapter, chat.id

    async def attempts(self, chat: Chat) -> Stored[tuple[Attempt, ...]] | None:
        return await self.store.get(ATTEMPTS, (chat.adapter, chat.id))

    async def is_on(self, chat: Chat) -> bool:
        switch = await self.store.get(SWITCHES, self.key(chat))
        return switch.value if switch else chat.scope.id in self.config.chats

    async def opted_in(self) -> list[str]:
        switches = await scan_all(self.store, SWITCHES, (self.agent.id,), OPERATOR)
        chats = dict.fromkeys(self.config.chats, True) | {":".join(each.key[1:]): each.value for each in switches}
        return [chat for chat, on in chats.items() if on and chat.partition(":")[0] in self.agent.plugins]


@asynccontextmanager
async def open_records(config: Config, agent: Agent, store: Store) -> AsyncIterator[Records]:
    await store.open(NAMESPACE)
    yield Records(config, agent, store)


@dataclass(frozen=True)
class Attempts(Initiatives):
    records: Records

    async def recent(self, chat: Chat) -> Sequence[Initiative]:
        stored = await self.records.attempts(chat)
        return stored.value if stored else ()
