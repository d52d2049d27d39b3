"""Slack, as an app in Socket Mode."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

import trio

from hubbub.kernel import After, Agent, Instance, Manifest, hookimpl
from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.calls import CallFailed
from hubbub.plugins.adapters.common.reconnect import keep_connected
from hubbub.plugins.adapters.common.web import platform_client
from hubbub.plugins.adapters.slack.api import OPEN, Api
from hubbub.plugins.adapters.slack.config import Config
from hubbub.plugins.adapters.slack.directory import Directory
from hubbub.plugins.adapters.slack.files import Files
from hubbub.plugins.adapters.slack.inbound import Receiver
from hubbub.plugins.adapters.slack.objects import Account
from hubbub.plugins.adapters.slack.outbound import Messenger
from hubbub.plugins.adapters.slack.socket_mode import SocketMode
from hubbub.schemas import Bus, Capabilities, Clock, Finding, Inbox, Probe


def capabilities(config: Config) -> Capabilities:
    return Capabilities(
        platform="Slack",
        lookups=True,
        operations=("send", "edit", "delete", "react"),
        edit_interval_seconds=config.edit_interval_seconds if config.stream else None,
        max_length=2800,  # so that, with the usual few escapes, it fits one section of 3,000
        length_unit="utf16",
        mentions=True,
        buttons=True,
        media=("image", "audio", "video", "file", "sticker"),
        private_chat="user:{id}",
    )


class Slack:
    """The running adapter."""


@asynccontextmanager
async def slack(
    config: Config, instance: Instance, bus: Bus, clock: Clock, agents: Sequence[Agent], _: After[Inbox]
) -> AsyncIterator[Slack]:
    """It needs the inbox only for the order: what it reads up to its last moment must still be stored."""
    if not instance.serving:  # a second connection would take a share of the running bot's events
        yield Slack()
        return
    link, log = Link(bus, clock, instance, capabilities(config)), instance.log

    def prefix() -> str:
        return next((agent.command_prefix for agent in agents if instance.id in agent.plugins), "/")

    async with platform_client(config.timeout_seconds) as client:
        api = Api(config, client)
        files, directory = Files(config, api, client), Directory(api, link, log)
        messenger, receiver = (
            Messenger(config, api, files, link),
            Receiver(config.allowed, log, directory, link, prefix),
        )
        async with link.open(messenger.send, files.fetch, directory), trio.open_nursery() as nursery:
            socket_mode = SocketMode(config, api, link, receiver.take, nursery, log)
            nursery.start_soon(keep_connected, socket_mode.connect, link, log)
            yield Slack()
            nursery.cancel_scope.cancel()


@dataclass(frozen=True)
class Check(Probe):
    config: Config

    async def probe(self) -> Sequence[Finding]:
        async with platform_client(self.config.timeout_seconds) as client:
            try:
                account = await (api := Api(self.config, client)).get(Account, "auth.test")
                await api.get(str, OPEN, "url")  # no event goes to an address that nobody opens
            except CallFailed as failed:
                return [Finding(ok=False, text=str(failed))]
        return [Finding(ok=True, text=f"{account.user} in {account.team}")]


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config, gateway=True)


@hookimpl
def services() -> list[object]:
    return [slack, Check]
