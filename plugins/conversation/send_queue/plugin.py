"""The `send_queue` plugin."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from hubbub.kernel import Manifest, hookimpl, task
from hubbub.plugins.conversation.common import Eraser
from hubbub.plugins.conversation.send_queue.courier import STATUS_SECONDS, Courier
from hubbub.plugins.conversation.send_queue.dead import DeadLetters
from hubbub.plugins.conversation.send_queue.page import UnsentPage
from hubbub.plugins.conversation.send_queue.queue import SendQueue
from hubbub.plugins.conversation.send_queue.records import DEAD, NAMESPACE, QUEUE, TOLD
from hubbub.plugins.conversation.send_queue.repeats import Repeats
from hubbub.plugins.conversation.send_queue.settings import Config
from hubbub.plugins.conversation.send_queue.worker import Worker
from hubbub.schemas import AdapterStatus, AdapterWatch, Bus, Erasable, Outbox, Store


@asynccontextmanager
async def open_outbox(
    queue: SendQueue, courier: Courier, store: Store, bus: Bus, watch: AdapterWatch | None
) -> AsyncIterator[Outbox]:
    await store.open(NAMESPACE)
    if watch and queue.instance.serving:  # after a reload, or on a worker, the adapters are running and have spoken
        for adapter, health in (await watch.health()).items():
            running = health.status.connected or queue.instance.role == "worker"
            if running and health.time > queue.clock.now() - 2 * STATUS_SECONDS:
                await courier.hear(f"adapter.{adapter}.status", health.status)
    async with bus.subscribe("adapter.*.status", AdapterStatus, courier.hear):
        yield queue


@asynccontextmanager
async def eraser(store: Store) -> AsyncIterator[Erasable]:
    yield Eraser(store, [(QUEUE, ()), (DEAD, ()), (TOLD, ())])


@task(always=True)
async def send(queue: SendQueue, _opened: Outbox) -> None:
    await queue.serve()


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config)


@hookimpl
def services() -> list[object]:
    return [Courier, Repeats, DeadLetters, Worker, SendQueue, open_outbox, eraser, UnsentPage]


@hookimpl
def tasks() -> list[object]:
    return [send]
