"""An asyncio loop on a thread of its own, for libraries that cannot run on trio."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import trio

T = TypeVar("T")

log = logging.getLogger("hubbub.bus")


def _matters(record: logging.LogRecord) -> bool:
    return "eof_received()" not in str(record.msg)  # asyncio scolds nats-py whenever a TLS connection ends


@asynccontextmanager
async def asyncio_thread() -> AsyncIterator[asyncio.AbstractEventLoop]:
    loop, stop = asyncio.new_event_loop(), asyncio.Event()
    # A dropped socket ends library tasks that nobody awaits. Whoever used the socket reports it.
    loop.set_exception_handler(lambda _, context: log.debug("asyncio: %s", context["message"]))
    logging.getLogger("asyncio").addFilter(_matters)

    def main() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(stop.wait())

    thread = threading.Thread(target=main, name="hubbub-asyncio", daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(stop.set)
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(thread.join, 5)


async def run_on(loop: asyncio.AbstractEventLoop, function: Callable[..., Coroutine[Any, Any, T]], *args: object) -> T:
    """Await `function` on that loop; cancelling cancels it there. Each call wakes two threads, so pass batches."""
    await trio.lowlevel.checkpoint_if_cancelled()
    token, done = trio.lowlevel.current_trio_token(), trio.Event()

    def wake(_: object) -> None:
        with suppress(trio.RunFinishedError):
            token.run_sync_soon(done.set)

    future = asyncio.run_coroutine_threadsafe(function(*args), loop)
    future.add_done_callback(wake)
    try:
        await done.wait()
    finally:
        future.cancel()
    return future.result()
