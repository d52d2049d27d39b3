"""What the social plugins share: keeping to this process's chats, telling people's talk, scans and prompts."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import TypeVar

import trio

from hubbub.kernel import Agent
from hubbub.schemas import Audience, Batch, Chat, Key, Lease, Leases, Message, Store, Stored, Table

T = TypeVar("T")

PAGE = 500


@dataclass(frozen=True)
class Territory:
    _leases: Leases
    _held: dict[str, Lease] = field(default_factory=dict)

    def batch(self, chat: Chat) -> Batch | None:
        """One that commits only while the chat is ours. None if it is not."""
        if not (lease := self._held.get(self._leases.partition(chat))):
            return None
        lease.fence(batch := Batch())
        return batch

    async def _keep(self, lease: Lease) -> None:
        self._held[lease.partition] = lease
        try:
            await trio.sleep_forever()
        finally:
            del self._held[lease.partition]


@asynccontextmanager
async def territory_of(leases: Leases) -> AsyncIterator[Territory]:
    territory = Territory(leases)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(leases.hold, territory._keep)
        yield territory
        nursery.cancel_scope.cancel()


def is_talk(message: Message, agent: Agent) -> bool:
    """A person wrote it, and it is no command."""
    machine = message.agent or message.sender.is_bot or message.sender.id == message.bot_id
    return not machine and not message.text.lstrip().lower().startswith(agent.command_prefix.lower())


async def scan_all(store: Store, table: Table[T], prefix: Key, audience: Audience) -> list[Stored[T]]:
    found: list[Stored[T]] = []
    while page := await store.scan(
        table, prefix, after=found[-1].key if found else None, limit=PAGE, audience=audience
    ):
        found += page
    return found


@cache
def template(plugin: str, name: str) -> str:
    return (files(__package__) / plugin / "prompts" / f"{name}.md").read_text("utf-8").strip()
