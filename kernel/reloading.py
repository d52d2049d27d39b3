"""Applying an edited config to a running process."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import trio

from hubbub.kernel import logs
from hubbub.kernel.assembly import Assembly
from hubbub.kernel.config import Config
from hubbub.kernel.remedies import describe_failure
from hubbub.kernel.supervisor import Supervisor, sole
from hubbub.schemas import Bus, ConfigChanged, HubbubError, InputError

POLL_SECONDS = 0.25
START_SECONDS = 600  # a model may have to be downloaded
YIELD_SECONDS = 2  # what is left of that once a newer edit waits

log = logging.getLogger("hubbub.kernel")

Stamp = list[tuple[int, ...] | None]


def stamp_of(file: Path) -> Stamp:
    """It differs once the config or its `.env` has been written or replaced."""

    def of(path: Path) -> tuple[int, ...] | None:
        try:
            found = os.stat(path)
        except OSError:
            return None
        return found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino

    return [of(file), of(file.with_name(".env"))]


def successor(running: Assembly, load: Callable[[], Config]) -> tuple[Assembly, tuple[str, ...]]:
    """The config as it is now, but with the running values of the keys that need a restart, which it names."""
    config, old, catalog = load(), running.config.document, running.catalog.refreshed()
    new = config.document
    fresh = Assembly(config, catalog, running.launch, running)  # as it stands, for the next start must succeed
    stores = running.stores() if fresh.stores() != running.stores() else {}
    moved = {"bus": new.bus != old.bus, "hubbub.data_dir": fresh.data_dir != running.data_dir}
    if not (held := (*(key for key in moved if moved[key]), *(f"plugins.{name}" for name in stores))):
        return fresh, ()
    tables = {name: table for name, table in new.plugins.items() if name not in stores}
    pinned = {
        "bus": old.bus,
        "hubbub": new.hubbub.model_copy(update={"data_dir": old.hubbub.data_dir}),
        "plugins": tables | {name: old.plugins[name] for name in stores if name in old.plugins},
    }
    fresh = Assembly(replace(config, document=new.model_copy(update=pinned)), catalog, running.launch, running)
    if stores and fresh.stores() != stores:
        raise InputError("another instance is the store now, and that needs a restart.")
    return fresh, held


@dataclass
class Reloader:
    current: Assembly
    file: Path
    load: Callable[[], Config]
    stamp: Stamp
    """Of the files as they were last read."""
    supervisor: Supervisor | None = None
    last: ConfigChanged | None = None
    _turn: trio.StrictFIFOLock = field(default_factory=trio.StrictFIFOLock)
    _patience: trio.CancelScope | None = None

    async def watch(self) -> None:
        """A file is read once it has stayed the same for a moment, as an editor may write it in pieces."""
        seen = self.stamp
        async with trio.open_nursery() as nursery:
            while True:
                await trio.sleep(POLL_SECONDS)
                before, seen = seen, stamp_of(self.file)
                if before == seen != self.stamp:
                    self.stamp = seen
                    nursery.start_soon(self.reload)

    async def reload(self) -> ConfigChanged:
        """The work is not the caller's, who may be among the parts that stop."""
        if not (supervisor := self.supervisor):
            raise HubbubError("only an app that runs whole can take a new config")
        answer, answered = trio.open_memory_channel[ConfigChanged](1)

        async def work() -> None:
            if self._patience:
                self._patience.deadline = min(self._patience.deadline, trio.current_time() + YIELD_SECONDS)
            async with self._turn:
                answer.send_nowait(await self._attempt(supervisor))

        supervisor.nursery.start_soon(work)
        return await answered.receive()

    async def _attempt(self, supervisor: Supervisor) -> ConfigChanged:
        self.stamp = stamp_of(self.file)
        try:
            fresh, held = await trio.to_thread.run_sync(successor, self.current, self._load)
            change = ConfigChanged(restarted=await self._switch(supervisor, fresh), needs_restart=held)
        except Exception as caught:
            expected = isinstance(error := sole(caught), HubbubError)
            change = ConfigChanged(error=logs.redact(str(error) if expected else describe_failure(error)))
            log.error("the running config stays\n%s", change.error, exc_info=None if expected else error)
        else:
            log.info("applied the config", extra={"restarted": ", ".join(change.restarted) or "nothing"})
            for key in held:
                log.warning("the change to `%s` needs a restart", key)
        self.last = change
        if (bus_node := self.current.graph.bus).is_up:
            bus: Bus = bus_node.slot.value
            bus.emit(f"config.{'refused' if change.error else 'applied'}", change)
        return change

    def _load(self) -> Config:
        config = self.load()
        if self.current.config.file and not (config.file and config.file.stat().st_size):
            raise InputError(f"{self.file}: is gone or empty.")
        return config

    async def _switch(self, supervisor: Supervisor, fresh: Assembly) -> tuple[str, ...]:
        """If a new part fails to start, the old ones come back."""
        old = self.current
        changed = fresh.changed_since(old)
        try:
            self._install(supervisor, fresh)
            await supervisor.stop(changed)
            with trio.move_on_after(YIELD_SECONDS if self._turn.statistics().tasks_waiting else START_SECONDS) as wait:
                self._patience = wait
                await supervisor.start(fresh.nodes())
            if wait.cancelled_caught:
                late = next(node.label for node in fresh.nodes() if node in changed and not node.is_up)
                raise HubbubError(f"{late} took too long to start.")
        except Exception:
            self._install(supervisor, old)
            await supervisor.stop(changed)
            with trio.move_on_after(START_SECONDS):
                await supervisor.start(old.nodes(), insist=True)
            raise
        finally:
            self._patience = None
        return fresh.instances(changed, old)

    def _install(self, supervisor: Supervisor, assembly: Assembly) -> None:
        self.current, supervisor.draining = assembly, assembly.draining()
        assembly.install()
