"""Telegram through the Bot API, by long polling or a webhook."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass

from hubbub.kernel import Instance, Manifest, hookimpl
from hubbub.plugins.adapters.telegram.config import Config
from hubbub.schemas import Bus, Clock, Inbox, Store


@dataclass(frozen=True)
class Telegram:
    """The adapter at work. It is reached over the bus alone."""


@asynccontextmanager
async def telegram(
    config: Config, instance: Instance, bus: Bus, clock: Clock, store: Store, _inboxes: Sequence[Inbox]
) -> AsyncIterator[Telegram]:
    """It needs the inbox only for the order: what it reads up to its last moment must still be stored."""
    if not instance.serving:  # a second poll would end that of the running bot
        yield Telegram()
        return
    from hubbub.plugins.adapters.telegram.adapter import running

    async with running(config, instance, bus, clock, store):
        yield Telegram()


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config, gateway=True)


@hookimpl
def services() -> list[Callable[..., AbstractAsyncContextManager[Telegram]]]:
    return [telegram]
