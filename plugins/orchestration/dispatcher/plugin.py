"""The `dispatcher` plugin."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

import trio

from hubbub.kernel import Instance, Manifest, hookimpl, task
from hubbub.plugins.orchestration.dispatcher.callbacks import Courier
from hubbub.plugins.orchestration.dispatcher.page import DispatchedPage
from hubbub.plugins.orchestration.dispatcher.records import NAMESPACE, Records
from hubbub.plugins.orchestration.dispatcher.runner import Runner
from hubbub.plugins.orchestration.dispatcher.service import Desk
from hubbub.plugins.orchestration.dispatcher.settings import Config
from hubbub.schemas import Bus, BusUnavailable, Dispatcher, Event, Registry, Store, TaskChanged

WAKE = "task.wake"


@asynccontextmanager
async def open_dispatcher(
    instance: Instance, desk: Desk, runner: Runner, store: Store, bus: Bus
) -> AsyncIterator[Dispatcher]:
    async def hear(_: str, event: TaskChanged) -> None:
        if event.status != "PENDING":  # a new task wakes one worker, through the work queue
            runner.hear(event.task_id)

    async def wake_a_worker() -> None:
        while True:
            await desk.records.queued.wait()
            desk.records.queued = trio.Event()
            with suppress(BusUnavailable):  # each worker also looks by itself
                await bus.publish(WAKE, [Event()])

    await store.open(NAMESPACE)
    async with bus.subscribe("task.changed.*", TaskChanged, hear), trio.open_nursery() as nursery:
        if instance.clustered:
            nursery.start_soon(wake_a_worker)
        yield desk
        nursery.cancel_scope.cancel()


@task(always=True)
async def run(runner: Runner, _opened: Dispatcher) -> None:
    await runner.run()


@task(always=True)
async def call_back(instance: Instance, records: Records, _opened: Dispatcher) -> None:
    await Courier(instance, records).run()


async def take_wakes(instance: Instance, records: Records, bus: Bus) -> None:
    async def wake(_: Sequence[tuple[str, Event]]) -> None:
        records.notify()

    if instance.clustered:
        async with bus.consume(WAKE, Event, wake):
            await trio.sleep_forever()


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config, fallbacks={Registry: ("registry", lambda _: {})})


@hookimpl
def services() -> list[object]:
    return [Records, Desk, Runner, open_dispatcher, DispatchedPage]


@hookimpl
def tasks(config: Config) -> list[object]:
    return [run, take_wakes, *[call_back] * bool(config.callback_secret)]
