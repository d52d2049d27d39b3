"""Matrix: rooms, threads and private chats, as an ordinary account on any homeserver."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

import trio

from hubbub.kernel import After, Agent, Instance, Manifest, hookimpl
from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.probing import finding_of
from hubbub.plugins.adapters.common.reconnect import keep_connected
from hubbub.plugins.adapters.common.web import platform_client
from hubbub.plugins.adapters.matrix.adapter import NAMESPACE, Matrix, whoami
from hubbub.plugins.adapters.matrix.client import Client
from hubbub.plugins.adapters.matrix.config import Config
from hubbub.plugins.adapters.matrix.outbound import MAX_TEXT_BYTES
from hubbub.schemas import Bus, Capabilities, Clock, Finding, Inbox, Probe, Store


@asynccontextmanager
async def matrix(
    config: Config,
    instance: Instance,
    agents: Sequence[Agent],
    bus: Bus,
    clock: Clock,
    store: Store,
    _: After[Inbox],
) -> AsyncIterator[Matrix]:
    """It needs the inbox only for the order: what it reads up to its last moment must still be stored."""
    capabilities = Capabilities(
        platform="Matrix",
        lookups=True,
        operations=("send", "edit", "delete", "react", "typing"),
        edit_interval_seconds=config.edit_interval_seconds if config.stream else None,
        max_length=MAX_TEXT_BYTES,
        length_unit="bytes",
        quotes=True,
        mentions=True,
        media=("image", "audio", "video", "file", "sticker"),
        private_chat="{id}",
    )
    link, ours = Link(bus, clock, instance, capabilities), f"{instance.id}:"

    def owners() -> set[str]:
        return {user.removeprefix(ours) for agent in agents for user in agent.members["owner"] if user.startswith(ours)}

    async with platform_client(config.timeout_seconds) as http:
        adapter = Matrix(config, instance, client := Client(http, config), link, store, clock, owners)
        if not instance.serving:  # the sync token belongs to the running bot
            yield adapter
            return
        await store.open(NAMESPACE)
        async with link.open(adapter.send, client.fetch, adapter.directory), trio.open_nursery() as nursery:
            nursery.start_soon(keep_connected, adapter.connect, link, instance.log)
            yield adapter
            nursery.cancel_scope.cancel()


@dataclass(frozen=True)
class Check(Probe):
    config: Config

    async def probe(self) -> Sequence[Finding]:
        async with platform_client(self.config.timeout_seconds) as http:
            return await finding_of(whoami(Client(http, self.config)))


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config, gateway=True)


@hookimpl
def services() -> list[object]:
    return [matrix, Check]
