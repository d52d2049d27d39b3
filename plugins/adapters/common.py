"""The adapter's side of the bus protocol, shared by the built-in adapters."""

from collections import OrderedDict, deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from itertools import islice

import trio

from hubbub.kernel import Instance, backoff
from hubbub.schemas import (
    AdapterStatus,
    Bus,
    BusRejected,
    BusUnavailable,
    Capabilities,
    Clock,
    Inbound,
    Receipt,
    SendRequest,
)

HEARTBEAT_SECONDS = 10
FLUSH_SECONDS = 5
MAX_HELD = 10_000
MAX_PER_PUBLISH = 256
REMEMBERED_PARTS = 4096

Send = Callable[[SendRequest], Awaitable[Receipt]]


class Link:
    """Holds inbound events until they are durable, and sends each part at most once."""

    def __init__(self, bus: Bus, clock: Clock, instance: Instance, capabilities: Capabilities) -> None:
        self._bus, self._clock, self._log = bus, clock, instance.log
        self._subject = f"adapter.{instance.id}"
        self._capabilities = capabilities
        self._connected, self._detail = False, ""
        self._held: deque[Inbound] = deque()
        self._changed = trio.Event()
        self._parts: OrderedDict[str, Receipt | trio.Event] = OrderedDict()

    @asynccontextmanager
    async def open(self, send: Send) -> AsyncIterator[None]:
        """Stop reading from the platform before leaving: what is held then gets a last chance to be stored."""

        async def answer(_: str, request: SendRequest) -> Receipt:
            return await self._send_once(send, request)

        async with self._bus.respond(f"{self._subject}.send", SendRequest, answer), trio.open_nursery() as nursery:
            nursery.start_soon(self._publish_held)
            nursery.start_soon(self._beat)
            yield
            with trio.move_on_after(FLUSH_SECONDS):
                await self.flush()
            if self._held:
                self._log.error("stopped with messages that were never stored", extra={"count": len(self._held)})
            self.report(connected=False, detail="stopped")
            nursery.cancel_scope.cancel()

    async def receive(self, event: Inbound) -> None:
        """Take an event, in order. It waits while too many are held, which slows the platform's socket."""
        while len(self._held) >= MAX_HELD:
            await self._changed.wait()
        self._held.append(event)
        self._notify()

    async def flush(self) -> None:
        """Wait until all that was received is durable. Acknowledge to the platform only after this."""
        while self._held:
            await self._changed.wait()

    def report(self, *, connected: bool, detail: str = "") -> None:
        self._connected, self._detail = connected, detail
        status = AdapterStatus(connected=connected, capabilities=self._capabilities, detail=detail)
        self._bus.emit(f"{self._subject}.status", status)

    def _notify(self) -> None:
        self._changed.set()
        self._changed = trio.Event()

    async def _beat(self) -> None:
        while True:
            self.report(connected=self._connected, detail=self._detail)
            await trio.sleep(HEARTBEAT_SECONDS)

    async def _publish_held(self) -> None:
        failures, singly = 0, 0
        while True:
            while not self._held:
                await self._changed.wait()
            events = list(islice(self._held, 1 if singly else MAX_PER_PUBLISH))
            try:
                await self._bus.publish(f"{self._subject}.in", events)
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
                self._held.popleft()
            self._notify()

    async def _send_once(self, send: Send, request: SendRequest) -> Receipt:
        while isinstance(known := self._parts.get(request.part_id), trio.Event):
            await known.wait()
        if known:
            return known
        if request.deadline < self._clock.now():
            return Receipt(status="retry", reason="the request expired on its way")
        if request.operation not in self._capabilities.operations:
            return Receipt(status="rejected", reason=f"this adapter cannot {request.operation}")
        self._parts[request.part_id] = done = trio.Event()
        try:
            receipt = await send(request)
        finally:
            del self._parts[request.part_id]
            done.set()
        if receipt.status == "sent":
            self._parts[request.part_id] = receipt
            oldest = next(iter(self._parts))
            if len(self._parts) > REMEMBERED_PARTS and isinstance(self._parts[oldest], Receipt):
                del self._parts[oldest]
        return receipt
