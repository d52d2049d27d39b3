"""The `inbox` plugin."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from hubbub.kernel import Instance, Manifest, hookimpl
from hubbub.plugins.conversation.common import Eraser
from hubbub.plugins.conversation.inbox.queues import (
    NAMESPACE,
    OWNERS,
    PENDING,
    QUEUED,
    SAID,
    Config,
    Queued,
    StoredInbox,
)
from hubbub.plugins.conversation.inbox.watch import StoredWatch
from hubbub.schemas import AdapterStatus, Bus, Erasable, Inbound, Inbox, Invalid, Store


@asynccontextmanager
async def open_inbox(
    inbox: StoredInbox, watch: StoredWatch, instance: Instance, store: Store, bus: Bus
) -> AsyncIterator[Inbox]:
    await store.open(NAMESPACE)
    if instance.role == "gateway":  # its adapters' events wait in JetStream, for the workers
        yield inbox
        return
    async with (
        bus.subscribe(QUEUED, Queued, inbox.hear) if instance.clustered else nullcontext(),
        bus.subscribe("dead.adapter.>", Invalid, watch.note),  # before the stream, for what waited in it
        bus.subscribe("adapter.*.status", AdapterStatus, watch.hear) if instance.serving else nullcontext(),
        bus.consume("adapter.*.in", Inbound, inbox.accept),
    ):
        yield inbox


@asynccontextmanager
async def eraser(store: Store) -> AsyncIterator[Erasable]:
    yield Eraser(store, [(SAID, ()), (PENDING, ()), (OWNERS, ())])


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config)


@hookimpl
def services() -> list[object]:
    return [StoredInbox, StoredWatch, open_inbox, eraser]
