"""QQ through OneBot 11, over a reverse or a forward WebSocket."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from zlib import crc32

import trio
from msgspec.structs import replace

from hubbub.kernel import After, Instance, Manifest, hookimpl, prompt_section
from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.onebot.adapter import OneBot
from hubbub.plugins.adapters.onebot.config import Config
from hubbub.plugins.adapters.onebot.content import Content
from hubbub.plugins.adapters.onebot.dialer import dial, knock
from hubbub.plugins.adapters.onebot.forwards import show_forwards
from hubbub.plugins.adapters.onebot.listener import Listener
from hubbub.plugins.adapters.onebot.relay import Relayed, answering
from hubbub.plugins.common.serving import bound, port_is_free
from hubbub.schemas import Bus, Capabilities, Clock, Finding, Inbox, Probe

# QQ publishes no limit. This one is below those that its bot libraries report: see docs/onebot.md.
CAPABILITIES = Capabilities(
    platform="QQ",
    lookups=True,
    operations=("send", "delete", "react"),
    max_length=4500,
    length_unit="bytes",
    markdown=False,
    quotes=True,
    mentions=True,
    media=("image", "audio", "video", "file", "sticker"),
    private_chat="private:{id}",
)


@asynccontextmanager
async def onebot(config: Config, instance: Instance, bus: Bus, clock: Clock, _: After[Inbox]) -> AsyncIterator[OneBot]:
    """It needs the inbox only for the order: what it reads up to its last moment must still be stored."""
    link = Link(bus, clock, instance, CAPABILITIES)
    adapter = OneBot(config, link, instance)
    if not instance.serving:  # the port and the account belong to the running bot
        yield Relayed(config, link, instance, bus) if instance.clustered else adapter
        return
    async with AsyncExitStack() as stack:
        sockets = await stack.enter_async_context(bound(config.listen, instance.name)) if config.listen else []
        fetch, directory = Content(config, adapter).fetch, adapter.directory
        await stack.enter_async_context(link.open(adapter.send, fetch, directory, directory.complete))
        if instance.clustered:
            await stack.enter_async_context(answering(bus, adapter))
        nursery = await stack.enter_async_context(trio.open_nursery())
        if config.url:
            nursery.start_soon(dial, config.url, adapter, config, instance.log)
        else:
            nursery.start_soon(Listener(adapter, config, instance.log).run, sockets)
        yield adapter
        await adapter.hang_up()
        nursery.cancel_scope.cancel()


@dataclass(frozen=True)
class Check(Probe):
    config: Config
    instance: Instance

    async def probe(self) -> Sequence[Finding]:
        if self.config.url:
            return [await knock(self.config.url, self.config)]
        [free] = await port_is_free(str(self.config.listen), self.instance)
        return [
            replace(free, text=f"{free.text}. Point the OneBot client's reverse WebSocket at it, with the same token")
        ]


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config, gateway=True)


@hookimpl
def services() -> list[object]:
    return [onebot, Check]


@hookimpl
def prompt_sections(config: Config) -> list[object]:
    mark = crc32(f"{config.listen}{config.url}".encode())  # an agent may list several instances
    return [prompt_section(f"forwarded messages {mark:08x}", per_turn=True)(show_forwards)]
