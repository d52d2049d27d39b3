"""Telegram through the Bot API, by long polling or a webhook."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from hubbub.kernel import After, Instance, Manifest, hookimpl
from hubbub.plugins.adapters.telegram.config import Config
from hubbub.schemas import Bus, Clock, Finding, Inbox, Probe, Store


@dataclass(frozen=True)
class Telegram:
    """The adapter at work. It is reached over the bus alone."""


@asynccontextmanager
async def telegram(
    config: Config, instance: Instance, bus: Bus, clock: Clock, store: Store, _: After[Inbox]
) -> AsyncIterator[Telegram]:
    """It needs the inbox only for the order: what it reads up to its last moment must still be stored."""
    if not instance.serving:  # a second poll would end that of the running bot
        yield Telegram()
        return
    from hubbub.plugins.adapters.telegram.adapter import running

    async with running(config, instance, bus, clock, store):
        yield Telegram()


@dataclass(frozen=True)
class Check(Probe):
    config: Config

    async def probe(self) -> Sequence[Finding]:
        from hubbub.plugins.adapters.telegram.health import introduce

        return [await introduce(self.config)]


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config, gateway=True)


@hookimpl
def services() -> list[object]:
    return [telegram, Check]
