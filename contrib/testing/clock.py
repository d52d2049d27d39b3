"""Mock time that moves only when the whole bot, its threads too, has nothing left to do."""

from collections.abc import Callable

import trio
import trio.testing

EPOCH = 1_800_000_000.0


class MockTime:
    """A `Clock` on trio's `MockClock`. That clock's own autojump would leap while the store is flushing."""

    def __init__(self, epoch: float = EPOCH) -> None:
        clock = trio.lowlevel.current_clock()
        if not isinstance(clock, trio.testing.MockClock):
            raise RuntimeError("the test kit needs trio's MockClock: with pytest-trio, use the `mock_clock` fixture")
        self._clock, self._epoch = clock, epoch

    def now(self) -> float:
        return self._epoch + trio.current_time()

    async def settle(self) -> None:
        await trio.testing.wait_all_tasks_blocked()
        while trio.testing.active_thread_count():
            await trio.testing.wait_all_threads_completed()
            await trio.testing.wait_all_tasks_blocked()

    async def advance(self, seconds: float, until: Callable[[], object] = lambda: False) -> None:
        """Go from one deadline to the next, for so long or until a condition holds."""
        end = trio.current_time() + seconds
        await self.settle()
        while not until() and (left := end - trio.current_time()) > 0:
            next_deadline = trio.lowlevel.current_statistics().seconds_to_next_deadline
            self._clock.jump(max(min(left, next_deadline), 1e-6))
            await self.settle()
