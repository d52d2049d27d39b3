"""Crossing between the agent's thread and its callers', who may use trio, asyncio or neither."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import trio

T = TypeVar("T")

UNWIND_SECONDS = 5


def settle(future: Future[T], value: T) -> bool:
    """False if it was settled already."""
    try:
        future.set_result(value)
    except InvalidStateError:
        return False
    return True


async def settled(future: Future[T]) -> T:
    """Wait on trio or asyncio. A cancelled wait leaves the future as it is."""
    if not future.done():
        loop = Loop.current()
        done = trio.Event() if isinstance(loop.handle, trio.lowlevel.TrioToken) else asyncio.Event()
        future.add_done_callback(lambda _: loop.soon(done.set))
        await done.wait()
    return future.result()


async def unwound(future: Future[Any]) -> None:
    """Wait for work that was told to stop, even while being cancelled."""
    if trio.lowlevel.in_trio_task():
        with trio.move_on_after(UNWIND_SECONDS, shield=True):
            await settled(future)
    else:
        with suppress(TimeoutError):
            async with asyncio.timeout(UNWIND_SECONDS):
                await settled(future)


class Channel(Generic[T]):
    """A queue from any thread to one reader. Putting never waits."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # a finalizer may put
        self._head = self._tail = Future[tuple[T, Future[Any]]]()

    def put(self, item: T) -> None:
        with self._lock:
            following: Future[Any] = Future()
            tail, self._tail = self._tail, following
            tail.set_result((item, following))

    def take(self) -> T:
        item, self._head = self._head.result()
        return item

    async def receive(self) -> T:
        item, self._head = await settled(self._head)
        return item


@dataclass(frozen=True)
class Loop:
    """An event loop, as another thread sees it."""

    handle: trio.lowlevel.TrioToken | asyncio.AbstractEventLoop

    @classmethod
    def current(cls) -> "Loop":
        return cls(trio.lowlevel.current_trio_token() if trio.lowlevel.in_trio_task() else asyncio.get_running_loop())

    def soon(self, function: Callable[[], object]) -> bool:
        """False if the loop has ended."""
        try:
            if isinstance(self.handle, trio.lowlevel.TrioToken):
                self.handle.run_sync_soon(function)
            elif self.handle.is_running():
                self.handle.call_soon_threadsafe(function)
            else:
                return False
        except RuntimeError:
            return False
        return True

    def start(self, work: Awaitable[Any], context: Context, result: Future[Any], stop: Future[None]) -> bool:
        """Await `work` there until `stop` is settled. False if the loop has ended."""

        async def run(scope: trio.CancelScope | None) -> None:
            try:
                if scope is None:
                    result.set_result((await work, None))
                else:
                    with scope:
                        result.set_result((await work, None))
            except Exception as error:
                result.set_result((None, error))
            except BaseException as error:
                if scope is None and not isinstance(error, SystemExit):  # in a system task it would crash trio
                    raise
            finally:
                settle(result, (None, RuntimeError("it was cancelled on its caller's event loop")))

        def begin() -> None:
            cancel: Callable[[], object]
            if isinstance(self.handle, trio.lowlevel.TrioToken):
                trio.lowlevel.spawn_system_task(run, scope := trio.CancelScope(), context=context)
                cancel = scope.cancel
            else:
                cancel = self.handle.create_task(run(None), context=context).cancel
            stop.add_done_callback(lambda _: self.soon(cancel))

        return self.soon(begin)


class SpareLoop:
    """An asyncio loop for the async functions of callers who have none. Its thread starts on first use."""

    def __init__(self) -> None:
        self._loop, self._stop = Future[Loop](), Future[None]()
        self._thread: threading.Thread | None = None

    async def get(self) -> Loop:
        async def serve() -> None:
            self._loop.set_result(Loop.current())
            await settled(self._stop)

        if not self._thread:
            self._thread = threading.Thread(target=lambda: asyncio.run(serve()), name="hubbub-asyncio", daemon=True)
            self._thread.start()
        return await settled(self._loop)

    def close(self) -> None:
        settle(self._stop, None)
        if self._thread:
            self._thread.join(UNWIND_SECONDS)
        self._loop, self._stop, self._thread = Future(), Future(), None


@dataclass(frozen=True)
class Home:
    """Where a caller's own functions run: async ones on its loop, others in a thread, and all in its context."""

    loop: Loop | None
    spare: SpareLoop
    context: Context = field(default_factory=copy_context)

    async def call(self, function: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
        """From the agent's loop. A cancellation reaches an async function, and abandons a thread."""
        if inspect.iscoroutinefunction(function):
            return await self._await(function(*args, **kwargs))
        result = Future[tuple[Any, Exception | None]]()

        def run() -> None:
            try:
                result.set_result((function(*args, **kwargs), None))
            except BaseException as error:
                result.set_result((None, error if isinstance(error, Exception) else RuntimeError(repr(error))))

        threading.Thread(target=self.context.copy().run, args=[run], name="hubbub-call", daemon=True).start()
        value = _unwrapped(*await settled(result))
        return await self._await(value) if inspect.isawaitable(value) else value

    async def _await(self, work: Awaitable[Any]) -> Any:
        result, stop = Future[tuple[Any, Exception | None]](), Future[None]()
        if not (self.loop and self.loop.start(work, self.context.copy(), result, stop)):
            with trio.CancelScope(shield=True):
                (await self.spare.get()).start(work, self.context.copy(), result, stop)
        try:
            return _unwrapped(*await settled(result))
        finally:
            if not result.done():
                stop.set_result(None)
                await unwound(result)


def _unwrapped(value: T, error: Exception | None) -> T:
    if error:
        raise error
    return value
