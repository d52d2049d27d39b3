"""QQ through OneBot 11, over a reverse or a forward WebSocket."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager

import trio

from hubbub.kernel import Instance, Manifest, hookimpl
from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.serving import bound
from hubbub.plugins.adapters.onebot.account import Account
from hubbub.plugins.adapters.onebot.adapter import OneBot
from hubbub.plugins.adapters.onebot.config import Config
from hubbub.plugins.adapters.onebot.dialer import dial
from hubbub.plugins.adapters.onebot.listener import Listener
from hubbub.schemas import Bus, Capabilities, Clock, Inbox

# QQ publishes no limit. This one is below those that its bot libraries report: see docs/onebot.md.
CAPABILITIES = Capabilities(
    operations=("send", "delete"),
    max_length=4500,
    length_unit="bytes",
    markdown=False,
    quotes=True,
    mentions=True,
    media=("image", "audio", "video", "file", "sticker"),
    private_chat="private:{id}",
)


@asynccontextmanager
async def onebot(
    config: Config, instance: Instance, bus: Bus, clock: Clock, _inboxes: Sequence[Inbox]
) -> AsyncIterator[OneBot]:
    """It needs the inbox only for the order: what it reads up to its last moment must still be stored."""
    link = Link(bus, clock, instance, CAPABILITIES)
    adapter = OneBot(config, link, Account(config.account, instance), instance.log)
    if not instance.serving:  # the port and the account belong to the running bot
        yield adapter
        return
    async with AsyncExitStack() as stack:
        sockets = await stack.enter_async_context(bound(config.listen, instance.name)) if config.listen else []
        await stack.enter_async_context(link.open(adapter.send))
        nursery = await stack.enter_async_context(trio.open_nursery())
        if config.url:
            nursery.start_soon(dial, config.url, adapter, config, instance.log)
        else:
            nursery.start_soon(Listener(adapter, config, instance.log).run, sockets)
        yield adapter
        await adapter.hang_up()
        nursery.cancel_scope.cancel()


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config)


@hookimpl
def services() -> list[Callable[..., AbstractAsyncContextManager[OneBot]]]:
    return [onebot]
