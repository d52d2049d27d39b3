"""A plugin for the soak. It writes down the count of tasks, and sweeps as often as the soak's short retention needs."""

import trio

from hubbub.kernel import Instance, Manifest, hookimpl
from hubbub.schemas import Clock, Store


async def watch(instance: Instance, store: Store, clock: Clock) -> None:
    draft = instance.folder / "tasks.new"
    while True:
        await store.sweep(clock.now())
        draft.write_text(str(trio.lowlevel.current_statistics().tasks_living))
        draft.replace(instance.folder / "tasks")
        await trio.sleep(1)


@hookimpl
def manifest():
    return Manifest(scope="process")


@hookimpl
def tasks():
    return [watch]
