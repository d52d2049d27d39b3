"""Work that goes on when those who wait for it give up."""

from collections.abc import Awaitable, Callable
from logging import Logger

import trio

from hubbub.schemas import HubbubError


class Errand:
    def __init__(self, work: Callable[[], Awaitable[object]], nursery: trio.Nursery, log: Logger) -> None:
        self._work, self._nursery, self._log = work, nursery, log
        self._running = trio.Lock()
        self._next: trio.Event | None = None

    async def wait(self, seconds: float) -> None:
        """For a run that starts after this call. Callers share it, and its failure is only logged."""
        if (done := self._next) is None:
            done = self._next = trio.Event()
            self._nursery.start_soon(self._run, done)
        with trio.move_on_after(seconds):
            await done.wait()

    async def _run(self, done: trio.Event) -> None:
        async with self._running:
            self._next = None
            try:
                await self._work()
            except HubbubError as error:
                self._log.warning("the index is behind the store", extra={"error": str(error)})
            finally:
                done.set()
