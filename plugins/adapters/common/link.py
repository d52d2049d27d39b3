"""The adapter's side of the bus protocol, shared by the built-in adapters."""

from collections import OrderedDict, deque
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext
from itertools import islice
from typing import TypeVar

import trio

from hubbub.kernel import Instance, backoff, redact
from hubbub.plugins.adapters.common.lookups import Source, look_up
from hubbub.plugins.adapters.common.transfers import Transfers
from hubbub.schemas import (
    AdapterStatus,
    AttachmentError,
    Bus,
    BusRejected,
    BusTimeout,
    BusUnavailable,
    Capabilities,
    Clock,
    Fetch,
    Inbound,
    LookedUp,
    Lookup,
    Receipt,
    SendRequest,
    Text,
)

T = TypeVar("T")

HEARTBEAT_SECONDS = 10
FLUSH_SECONDS = 5
MAX_HELD = 10_000
MAX_HELD_CHARACTERS = 64 * 2**20
MAX_PER_PUBLISH = 256
REMEMBERED_PARTS = 4096

Send = Callable[[SendRequest], Awaitable[Receipt]]
Fetcher = Callable[[Fetch], Awaitable[bytes]]
"""Gets an attachment from the platform, or raises `AttachmentError`. It stops reading at `max_bytes`."""
Completer = Callable[[Sequence[Inbound]], Awaitable[list[Inbound]]]
"""Adds to events just before they are published. It may wait a moment, while the platform is still read."""


class Link:
    """Holds inbound events until they are durable, and sends each part at most once."""

    def __init__(self, bus: Bus, clock: Clock, instance: Instance, capabilities: Capabilities) -> None:
        self._bus, self._clock, self._log = bus, clock, instance.log
        self._subject = f"adapter.{instance.id}"
        self.capabilities = capabilities
        """Set it anew and `report`, if the platform tells its limits only once connected."""
        self.attachments = Transfers(bus, self._subject)
        self._connected, self._detail = False, ""
        self._held: deque[Inbound] = deque()
        self._held_characters = 0
        self._released = 0  # how many events have ever left `_held`
        self._changed = trio.Event()
        self._sending: dict[str, trio.Event] = {}
        self._sent: OrderedDict[str, Receipt] = OrderedDict()
        self._problems: dict[str, str] = {}  # the last one with each kind of look-up

    @asynccontextmanager
    async def open(
        self, send: Send, fetch: Fetcher | None = None, source: Source | None = None, complete: Completer | None = None
    ) -> AsyncIterator[None]:
        """Stop reading from the platform before leaving: what is held then gets a last chance to be stored."""

        async def answer(_: str, request: SendRequest) -> Receipt:
            return await self._send_once(send, request)

        async with (
            self._bus.respond(f"{self._subject}.send", SendRequest, answer),
            self.attachments.serving(fetch) if fetch else nullcontext(),
            trio.open_nursery() as nursery,
        ):
            self._nursery = nursery
            nursery.start_soon(self._publish_held, complete)
            if source:
                await nursery.start(self._serve_lookups, source)
            nursery.start_soon(self._beat)
            try:
                yield
            finally:  # also when the adapter fails: its restart begins with a new link
                await self._wind_up()
            nursery.cancel_scope.cancel()

    async def receive(self, event: Inbound) -> None:
        """Take an event, in order. It waits while too much is held, which slows the platform's socket."""
        while len(self._held) >= MAX_HELD or self._held_characters >= MAX_HELD_CHARACTERS:
            await self._changed.wait()
        self._held.append(event)
        self._held_characters += _characters(event)
        self._notify()

    async def flush(self) -> None:
        """Wait until all that was received so far is durable. Acknowledge to the platform only after this."""
        goal = self._released + len(self._held)
        while self._released < goal:
            await self._changed.wait()

    def remember(self, part_id: str, receipt: Receipt) -> None:
        """Note that a part was sent, as when the platform confirms it late. A retry of it gets this receipt."""
        self._sent.setdefault(part_id, receipt)
        if len(self._sent) > REMEMBERED_PARTS:
            self._sent.popitem(last=False)

    def report(self, *, connected: bool, detail: str = "") -> None:
        self._connected, self._detail = connected, detail
        status = AdapterStatus(connected=connected, capabilities=self.capabilities, detail=detail)
        self._bus.emit(f"{self._subject}.status", status)

    def start_soon(self, job: Callable[[], Awaitable[None]]) -> None:
        """Run it in the background, for no longer than the link is open."""
        self._nursery.start_soon(job)

    async def attempt(self, what: str, answer: Awaitable[T]) -> T | None:
        """None if a look-up fails. Messages do without it, and the same problem is logged once in a row."""
        try:
            return await answer
        except Exception as error:  # each platform's client has its own kinds, and none may stop the adapter
            if self._problems.get(what) != (problem := redact(str(error)) or type(error).__name__):
                self._problems[what] = problem
                self._log.info("could not look up %s: %s", what, problem)
            return None

    async def _serve_lookups(self, source: Source, task_status: trio.TaskStatus[None]) -> None:
        async def answer(_: str, asked: Lookup) -> LookedUp:
            return await look_up(self, source, asked)

        async with self._bus.respond(f"{self._subject}.lookup", Lookup, answer):
            task_status.started()
            await trio.sleep_forever()

    async def _wind_up(self) -> None:
        try:
            with trio.move_on_after(FLUSH_SECONDS):
                await self.flush()
        finally:
            if self._held:
                self._log.error("stopped with messages that were never stored", extra={"count": len(self._held)})
            self.report(connected=False, detail="stopped")

    def _notify(self) -> None:
        self._changed.set()
        self._changed = trio.Event()

    async def _beat(self) -> None:
        while True:
            self.report(connected=self._connected, detail=self._detail)
            await trio.sleep(HEARTBEAT_SECONDS)

    async def _publish_held(self, complete: Completer | None) -> None:
        failures, singly = 0, 0
        while True:
            while not self._held:
                await self._changed.wait()
            events = list(islice(self._held, 1 if singly else MAX_PER_PUBLISH))
            try:
                await self._bus.publish(f"{self._subject}.in", await complete(events) if complete else events)
            except BusUnavailable as error:
                failures += 1
                if failures.bit_count() == 1:
                    self._log.error("holding messages", extra={"count": len(self._held), "error": error})
                await trio.sleep(backoff(failures, first=0.1, most=2))
                continue
            except BusRejected as error:
                if len(events) > 1:
                    singly = len(events)  # to find the one at fault
                    continue
                self._log.error("refused a message", extra={"message_id": events[0].message_id, "error": error})
            failures, singly = 0, max(0, singly - 1)
            for _ in events:
                self._held_characters -= _characters(self._held.popleft())
            self._released += len(events)
            self._notify()

    async def _send_once(self, send: Send, request: SendRequest) -> Receipt:
        while request.part_id in self._sending:
            await self._sending[request.part_id].wait()
        if known := self._sent.get(request.part_id):
            return known
        if request.deadline < self._clock.now():
            return Receipt(status="retry", reason="the request expired on its way")
        if request.operation not in self.capabilities.operations:
            return Receipt(status="rejected", reason=f"this adapter cannot {request.operation}")
        self._sending[request.part_id] = trio.Event()
        try:
            receipt = await send(request)
        except AttachmentError as error:
            receipt = Receipt(status="rejected", reason=str(error))
        except (BusUnavailable, BusTimeout) as error:  # while it read an attachment, so before it sent anything
            receipt = Receipt(status="retry", reason=str(error))
        finally:
            self._sending.pop(request.part_id).set()
        if receipt.status == "sent" and request.operation != "typing":  # never asked for twice, and frequent
            self.remember(request.part_id, receipt)
        return self._sent.get(request.part_id, receipt)


def _characters(event: Inbound) -> int:
    return sum(len(segment.text) for segment in event.segments if isinstance(segment, Text))
