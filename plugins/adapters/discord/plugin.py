"""Discord, as a bot."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

import trio

from hubbub.kernel import After, Instance, Manifest, hookimpl
from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.calls import CallFailed
from hubbub.plugins.adapters.common.reconnect import keep_connected
from hubbub.plugins.adapters.common.web import platform_client
from hubbub.plugins.adapters.discord.api import Api
from hubbub.plugins.adapters.discord.config import Config
from hubbub.plugins.adapters.discord.directory import Directory
from hubbub.plugins.adapters.discord.files import Files
from hubbub.plugins.adapters.discord.gateway import Gateway
from hubbub.plugins.adapters.discord.inbound import Receiver
from hubbub.plugins.adapters.discord.objects import GatewayInfo
from hubbub.plugins.adapters.discord.outbound import Messenger
from hubbub.plugins.adapters.discord.session import Cursor
from hubbub.schemas import Bus, Capabilities, Clock, Finding, Inbox, Probe, Store

LAST_SAVE_SECONDS = 1


def capabilities(config: Config) -> Capabilities:
    return Capabilities(
        platform="Discord",
        lookups=True,
        operations=("send", "edit", "delete", "react", "typing"),
        edit_interval_seconds=config.edit_interval_seconds if config.stream else None,
        max_length=1950,  # of 2,000. The rest is for escapes
        length_unit="utf16",
        quotes=True,
        mentions=True,
        buttons=True,
        media=("image", "audio", "video", "file", "sticker"),
        private_chat="user:{id}",
    )


class Discord:
    """The running adapter."""


@asynccontextmanager
async def discord(
    config: Config, instance: Instance, bus: Bus, clock: Clock, store: Store, _: After[Inbox]
) -> AsyncIterator[Discord]:
    """It needs the inbox only for the order: what it reads up to its last moment must still be stored."""
    if not instance.serving:  # the session belongs to the running bot
        yield Discord()
        return
    link, log = Link(bus, clock, instance, capabilities(config)), instance.log
    cursor = Cursor(store, instance.id, link, log)
    await cursor.load(config.fingerprint)
    async with platform_client(config.timeout_seconds) as client:
        directory = Directory(api := Api(config, client), link)
        async with link.open(Messenger(config, api, link).send, Files(config, api, client).fetch, directory):
            async with trio.open_nursery() as nursery:
                receiver = Receiver(config.allowed, api, directory, link, nursery, log)
                gateway = Gateway(config, api, cursor, link, receiver.take, log)
                nursery.start_soon(cursor.follow)
                nursery.start_soon(keep_connected, gateway.connect, link, log)
                yield Discord()
                nursery.cancel_scope.cancel()
            with trio.move_on_after(LAST_SAVE_SECONDS):
                await cursor.save()


@dataclass(frozen=True)
class Check(Probe):
    config: Config

    async def probe(self) -> Sequence[Finding]:
        async with platform_client(self.config.timeout_seconds) as client:
            try:
                left = (await Api(self.config, client).get(GatewayInfo, "GET /gateway/bot")).session_start_limit
            except CallFailed as failed:
                return [Finding(ok=False, text=str(failed))]
        return [Finding(ok=left.remaining > 0, text=f"the token works, and {left.remaining} sessions are left today")]


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config, gateway=True)


@hookimpl
def services() -> list[object]:
    return [discord, Check]
