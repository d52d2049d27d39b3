"""Slack, as an app in Socket Mode."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager

import trio

from hubbub.kernel import Agent, Instance, Manifest, hookimpl
from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.reconnect import keep_connected
from hubbub.plugins.adapters.common.web import platform_client
from hubbub.plugins.adapters.slack.api import Api
from hubbub.plugins.adapters.slack.config import Config
from hubbub.plugins.adapters.slack.directory import Directory
from hubbub.plugins.adapters.slack.files import Files
from hubbub.plugins.adapters.slack.inbound import Receiver
from hubbub.plugins.adapters.slack.outbound import Messenger
from hubbub.plugins.adapters.slack.socket_mode import SocketMode
from hubbub.schemas import Bus, Capabilities, Clock, Inbox


def capabilities(config: Config) -> Capabilities:
    return Capabilities(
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
    config: Config, instance: Instance, bus: Bus, clock: Clock, agents: Sequence[Agent], _inboxes: Sequence[Inbox]
) -> AsyncIterator[Slack]:
    """It needs the inbox only for the order: what it reads up to its last moment must still be stored."""
    if not instance.serving:  # a second connection would take a share of the running bot's events
        yield Slack()
        return
    link, log = Link(bus, clock, instance, capabilities(config)), instance.log
    prefix = next((agent.command_prefix for agent in agents if instance.id in agent.plugins), "/")
    async with platform_client(config.timeout_seconds) as client:
        api = Api(config, client)
        files, receiver = (
            Files(config, api, client),
            Receiver(config.allowed, log, Directory(api, log), link, prefix),
        )
        async with link.open(Messenger(config, api, files, link).send, files.fetch), trio.open_nursery() as nursery:
            socket_mode = SocketMode(config, api, link, receiver.take, nursery, log)
            nursery.start_soon(keep_connected, socket_mode.connect, link, log)
            yield Slack()
            nursery.cancel_scope.cancel()


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config, gateway=True)


@hookimpl
def services() -> list[Callable[..., AbstractAsyncContextManager[Slack]]]:
    return [slack]
