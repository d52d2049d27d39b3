"""Staying connected to NATS.

Each connection has a new client, where nats-py would reuse one. So nothing meant for a lost connection, be it a
request or an acknowledgement, can go out on the next.
"""

import asyncio
import itertools
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from concurrent.futures import CancelledError
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import trio
from nats import errors
from nats.aio.client import Client

from hubbub.kernel.bus.dial import credentials, dial, hang_up
from hubbub.kernel.bus.settings import BusSettings
from hubbub.kernel.bus.thread import asyncio_thread, run_on
from hubbub.kernel.delays import backoff
from hubbub.schemas import BusRejected, BusUnavailable, HubbubError

T = TypeVar("T")

log = logging.getLogger("hubbub.bus")


class Connection:
    def __init__(self, settings: BusSettings, options: dict[str, Any], loop: asyncio.AbstractEventLoop) -> None:
        self.settings, self._options, self._loop = settings, options, loop
        self._urls = itertools.cycle(settings.url)
        self._client: Client | None = None
        self._up = trio.Event()
        self._calls: set[trio.CancelScope] = set()

    async def call(
        self, work: Callable[..., Coroutine[Any, Any, T]], *args: object, doubt: type[HubbubError] = BusUnavailable
    ) -> T:
        """Run `work(client, *args)` on the asyncio thread. Raises `doubt` if it failed and may have had an effect."""
        if self._client is None:
            raise BusUnavailable("not connected to NATS")
        with trio.CancelScope() as scope:
            self._calls.add(scope)
            try:
                return await run_on(self._loop, work, self._client, *args)
            except (errors.MaxPayloadError, errors.BadSubjectError) as error:
                raise BusRejected(str(error)) from None
            except (errors.NoRespondersError, errors.ConnectionClosedError) as error:
                raise BusUnavailable(str(error)) from None
            except (errors.Error, OSError, CancelledError) as error:  # a closing client cancels its waits
                raise doubt(str(error) or "NATS did not answer") from None
            finally:
                self._calls.remove(scope)
        raise doubt("lost the connection to NATS")

    @asynccontextmanager
    async def keeping(self, label: str, work: Callable[[trio.Event], Awaitable[None]]) -> AsyncIterator[None]:
        """Run `work` again after each outage. Entering waits until it sets the event that it is given."""
        ready, fault = trio.Event(), "no answer"

        async def keep() -> None:
            nonlocal fault
            for failures in itertools.count(1):
                await self._up.wait()
                try:
                    await work(ready)
                except BusUnavailable as error:
                    if client := self._client:
                        await trio.sleep(backoff(failures, first=0.1, most=1))
                    if client and client is self._client and fault != str(error):  # an outage has its own log line
                        fault = str(error)
                        log.warning("%s is interrupted", label, extra={"error": error})

        async with trio.open_nursery() as nursery:
            nursery.start_soon(keep)
            with trio.move_on_after(self.settings.wait_seconds):
                await ready.wait()
            if not ready.is_set():
                raise BusUnavailable(f"NATS did not set up {label}: {fault}")
            yield
            nursery.cancel_scope.cancel()

    async def join(self, patience: float | None) -> None:
        """Try the servers in turn. With no limit to our `patience`, even a refusal is waited out."""
        began, refusals = trio.current_time(), set[str]()
        for failures in itertools.count(1):
            for url in itertools.islice(self._urls, len(self.settings.url)):
                try:
                    self._closed = asyncio.Event()
                    self._client = await run_on(self._loop, dial, url, self._options, self._closed)
                    self._up.set()
                    return
                except BusUnavailable as error:
                    fault = error
                except HubbubError as error:
                    if patience:
                        raise
                    if str(error) not in refusals:
                        refusals.add(str(error))
                        log.error("%s", error)
            if patience and trio.current_time() - began > patience:
                raise fault
            if patience and failures == 1:
                log.warning("waiting up to %g s for NATS", patience, extra={"error": fault})
            await trio.sleep(backoff(failures, first=0.05, most=1))

    async def rejoin_for_ever(self) -> None:
        while client := self._client:
            await run_on(self._loop, _until_closed, client, self._closed)
            self._client, self._up = None, trio.Event()
            for scope in self._calls:
                scope.cancel()
            log.warning("lost the connection to NATS; reconnecting", extra={"error": client.last_error})
            await self.join(None)
            log.info("reconnected to NATS")


async def _until_closed(client: Client, closed: asyncio.Event) -> None:
    while not client.is_closed:  # nats-py skips its callback if closing the socket fails
        with suppress(TimeoutError):
            await asyncio.wait_for(closed.wait(), 1)


@asynccontextmanager
async def open_connection(settings: BusSettings, folder: Path) -> AsyncIterator[Connection]:
    async with asyncio_thread() as loop:
        connection = Connection(settings, credentials(settings, folder), loop)
        await connection.join(settings.wait_seconds)
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(connection.rejoin_for_ever)
                yield connection
                nursery.cancel_scope.cancel()
        finally:
            with trio.CancelScope(shield=True), suppress(BusUnavailable):
                await connection.call(hang_up)
