"""A task's events, for `for` and for `async for`."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import wait
from typing import Generic, TypeVar

from hubbub.contrib.library.events import Completed, Result, StreamEvent
from hubbub.contrib.library.loops import UNWIND_SECONDS, Loop, settle, unwound
from hubbub.contrib.library.task import Task
from hubbub.schemas import HubbubError

T = TypeVar("T")


class Stream(ABC, Generic[T]):
    """What `Agent.stream` returns. Iterating starts the task, and leaving early cancels it."""

    @property
    @abstractmethod
    def result(self) -> Result[T]:
        """That of the `Completed` event."""

    @abstractmethod
    def cancel(self) -> None:
        """From any thread or loop. The stream then ends with a CANCELLED result."""

    @abstractmethod
    def __iter__(self) -> Iterator[StreamEvent[T]]: ...

    @abstractmethod
    def __aiter__(self) -> AsyncIterator[StreamEvent[T]]: ...


class TaskStream(Stream[T]):
    def __init__(self, task: Task, start: Callable[[Loop | None], None]) -> None:
        self._task, self._start = task, start
        self._started = self._failed = False
        self._result: Result[T] | None = None

    @property
    def result(self) -> Result[T]:
        if self._result is None:
            raise HubbubError("there is no result yet. Read the stream to its end.")
        return self._result

    def cancel(self) -> None:
        settle(self._task.stop, None)

    def __iter__(self) -> Iterator[StreamEvent[T]]:
        self._claim()
        try:
            self._start(None)
            while self._result is None:
                yield self._noted(self._task.events.take())
        finally:
            self.cancel()
            wait([self._task.over], UNWIND_SECONDS)

    def __aiter__(self) -> AsyncIterator[StreamEvent[T]]:
        self._claim()
        self._start(Loop.current())
        return _Reader(self)

    async def _next(self) -> StreamEvent[T]:
        if self._result is not None or self._failed:
            raise StopAsyncIteration
        try:
            return self._noted(await self._task.events.receive())
        except GeneratorExit:
            raise
        except BaseException:
            self.cancel()
            await unwound(self._task.over)
            raise

    def _claim(self) -> None:
        if self._started:
            raise HubbubError("a stream can be read once. Call `stream` again for another task.")
        self._started = True

    def _noted(self, event: StreamEvent[T] | Exception) -> StreamEvent[T]:
        if isinstance(event, Exception):
            self._failed = True
            raise event
        if isinstance(event, Completed):
            self._result = event.result
        return event


class _Reader(AsyncIterator[StreamEvent[T]]):
    """No async generator: one that `break` leaves is closed late, and under trio with a warning."""

    def __init__(self, stream: TaskStream[T]) -> None:
        self._stream = stream

    async def __anext__(self) -> StreamEvent[T]:
        return await self._stream._next()

    def __del__(self) -> None:
        self._stream.cancel()
