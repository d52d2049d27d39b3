"""The bus over NATS. Events travel as JSON, and those that are published wait in JetStream."""

import asyncio
import itertools
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Self, TypeVar

import trio
from nats import errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from hubbub.kernel.bus.connection import Connection
from hubbub.kernel.bus.embedded import SUBSCRIBER_BACKLOG
from hubbub.kernel.bus.jetstream import WorkQueue, store, streams
from hubbub.kernel.delays import backoff
from hubbub.schemas import BusRejected, BusTimeout, BusUnavailable, Event, Stream, dead_letter, decode, encode

E = TypeVar("E", bound=Event)
EMIT_BACKLOG = 4096
MAX_ANSWERING = 1024

log = logging.getLogger("hubbub.bus")


class NatsBus:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._call = connection, connection.call
        self._prefix = f"{connection.settings.prefix}."
        self._outbox, self._outgoing = trio.open_memory_channel[tuple[str, bytes]](EMIT_BACKLOG)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        async def pump() -> None:
            async for first in self._outgoing:
                rest = [self._outgoing.receive_nowait() for _ in range(self._outbox.statistics().current_buffer_used)]
                with suppress(BusUnavailable):
                    await self._call(_send, [first, *rest])

        async with trio.open_nursery() as nursery:
            nursery.start_soon(pump)
            with self._outbox:
                yield self
            nursery.cancel_scope.relative_deadline = 1  # for the last events to go out

    def emit(self, subject: str, event: Event) -> None:
        with suppress(trio.WouldBlock, trio.ClosedResourceError, BusRejected):
            self._outbox.send_nowait((self._prefix + subject, _write(event)))

    def subscribe(
        self, subject: str, kind: type[E], handler: Callable[[str, E], Awaitable[None]]
    ) -> AbstractAsyncContextManager[None]:
        async def hear(message: Msg) -> None:
            try:
                if read := self._read(message.subject, message.data, kind):
                    await handler(*read)
            except Exception:
                log.exception("a subscriber failed", extra={"subject": message.subject})

        return self._listening(subject, "", hear)

    async def publish(self, subject: str, events: Sequence[Event]) -> None:
        await self._call(store, self._prefix + subject, [(event.id, _write(event)) for event in events])

    async def streams(self) -> Sequence[Stream]:
        return await self._call(streams, self._prefix)

    def consume(
        self, subject: str, kind: type[E], handler: Callable[[Sequence[tuple[str, E]]], Awaitable[None]]
    ) -> AbstractAsyncContextManager[None]:
        queue = WorkQueue(self._prefix + subject, self._connection.settings.replicas)

        async def insist(events: Sequence[tuple[str, E]]) -> None:
            for failures in itertools.count(1):
                try:
                    await handler(events)
                    return
                except Exception as error:
                    if failures.bit_count() == 1:
                        log.error("a consumer failed; retrying", extra={"subject": subject, "error": error})
                await trio.sleep(backoff(failures, first=0.1, most=2))

        async def work(ready: trio.Event) -> None:
            await self._call(queue.ensure)
            ready.set()
            while True:
                taken = await self._call(queue.in_order, await self._call(queue.pull))
                batch = [(message, self._read(heard, data, kind)) for heard, data, message in taken]
                if events := [read for _, read in batch if read]:
                    await insist(events)
                await self._call(queue.settle, [(message, bool(read)) for message, read in batch if message])

        return self._connection.keeping(f"the stream for {subject}", work)

    async def request(self, subject: str, event: Event, kind: type[E], timeout: float) -> E:
        with trio.move_on_after(timeout):
            answer = await self._call(_ask, self._prefix + subject, _write(event), doubt=BusTimeout)
            try:
                return decode(answer, kind)
            except ValueError as error:
                if answer:
                    self.emit(*dead_letter(subject, answer, f"the answer is no {kind.__name__}: {error}"))
        raise BusTimeout(f"no valid answer on {subject}")

    @asynccontextmanager
    async def respond(
        self, subject: str, kind: type[E], handler: Callable[[str, E], Awaitable[Event]]
    ) -> AsyncIterator[None]:
        slots = trio.Semaphore(MAX_ANSWERING)

        async def answer(message: Msg) -> None:
            data = b""  # no valid answer, which spares the caller its wait
            try:
                if read := self._read(message.subject, message.data, kind):
                    data = _write(await handler(*read))
            except Exception:
                log.exception("a responder failed", extra={"subject": message.subject})
            with suppress(BusUnavailable):
                await self._call(_send, [(message.reply, data)])
            slots.release()

        async def admit(message: Msg) -> None:
            # The asker chooses where we publish, which must not be the server's API or a subject of ours.
            if message.reply and not message.reply.startswith(("$", self._prefix)):
                await slots.acquire()
                nursery.start_soon(answer, message)

        async with trio.open_nursery() as nursery:
            async with self._listening(subject, "hubbub", admit):
                yield
            nursery.cancel_scope.cancel()

    def _listening(
        self, subject: str, group: str, hear: Callable[[Msg], Awaitable[None]]
    ) -> AbstractAsyncContextManager[None]:
        async def work(ready: trio.Event) -> None:
            listener = _Listener(self._prefix + subject, group)
            try:
                await self._call(listener.open)
                ready.set()
                while True:
                    for message in await self._call(listener.take):
                        await hear(message)
            finally:
                with trio.move_on_after(1, shield=True), suppress(BusUnavailable):
                    await self._call(listener.close)

        return self._connection.keeping(f"the subscription to {subject}", work)

    def _read(self, heard: str, data: bytes, kind: type[E]) -> tuple[str, E] | None:
        subject = heard.removeprefix(self._prefix)
        try:
            return subject, decode(data, kind)
        except ValueError as error:
            log.warning("skipped an unreadable event", extra={"subject": heard, "error": error})
            if not subject.startswith("dead."):
                self.emit(*dead_letter(subject, data, error))
            return None


def _write(event: Event) -> bytes:
    try:
        return encode(event)
    except (ValueError, TypeError, RecursionError) as error:
        raise BusRejected(f"the event cannot be written as JSON: {error}") from None


async def _ask(client: Client, subject: str, data: bytes) -> bytes:
    """The reply subject names the request's, so that a responder's permissions can confine it to its own."""
    inbox = await client.subscribe(f"_INBOX.{subject}.{secrets.token_hex(12)}")
    try:
        await client.publish(subject, data, inbox.subject)
        answer = await inbox.next_msg(None)
    except errors.ConnectionClosedError:  # it was open a moment ago, so the request may have gone out
        raise errors.StaleConnectionError from None
    finally:
        with suppress(errors.Error):
            await inbox.unsubscribe()
    if not answer.data and (answer.headers or {}).get("Status") == "503":
        raise errors.NoRespondersError
    return answer.data


async def _send(client: Client, messages: Sequence[tuple[str, bytes]]) -> None:
    for subject, data in messages:
        with suppress(errors.MaxPayloadError, errors.BadSubjectError, UnicodeError):
            await client.publish(subject, data)


class _Listener:
    """A subscription on one connection. It lives on the asyncio thread, and hands over in batches."""

    def __init__(self, subject: str, group: str) -> None:
        self._subject, self._group = subject, group
        self._backlog = asyncio.Queue[Msg](SUBSCRIBER_BACKLOG)
        self._subscription: Subscription | None = None

    async def open(self, client: Client) -> None:
        async def put(message: Msg) -> None:
            with suppress(asyncio.QueueFull):
                self._backlog.put_nowait(message)

        self._client, self._subscription = client, await client.subscribe(self._subject, self._group, put)
        await client.flush()
        await client.flush()  # nats-py writes the first ping ahead of the commands that it has buffered

    async def take(self, client: Client) -> list[Msg]:
        if client is not self._client:  # it was replaced while the handler was busy
            raise errors.ConnectionClosedError
        return [await self._backlog.get(), *(self._backlog.get_nowait() for _ in range(self._backlog.qsize()))]

    async def close(self, _: Client) -> None:
        if self._subscription:
            await self._subscription.unsubscribe()
