"""The `tool_protocol` plugin."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from hubbub.kernel import Instance, Manifest, hookimpl
from hubbub.plugins.models.tool_protocol.discovery import NAMESPACE, Discovery
from hubbub.plugins.models.tool_protocol.protocol import AnyModelProtocol
from hubbub.plugins.models.tool_protocol.settings import Config
from hubbub.schemas import Clock, Store, ToolProtocol


@asynccontextmanager
async def open_protocol(
    config: Config, instance: Instance, store: Store | None, clock: Clock
) -> AsyncIterator[ToolProtocol]:
    if store:
        await store.open(NAMESPACE)
    yield AnyModelProtocol(config, instance, Discovery(config, instance, store, clock), clock)


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config)


@hookimpl
def services() -> list[object]:
    return [open_protocol]
