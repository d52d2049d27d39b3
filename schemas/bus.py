"""The bus: one interface over the embedded back end and NATS."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol, TypeVar

from hubbub.schemas.adapter import AdapterStatus
from hubbub.schemas.errors import HubbubError
from hubbub.schemas.events import Event, Value

E = TypeVar("E", bound=Event)


class BusUnavailable(HubbubError):
    """A publish was not confirmed, or a request reached nobody. Trying again is safe."""


class BusTimeout(HubbubError):
    """A request got no valid answer. It may have been acted on."""


class BusRejected(HubbubError):
    """The bus will never carry this event, as when it is too large."""


class Invalid(Event, frozen=True, kw_only=True):
    """A dead letter: what came on `subject` was not taken. Emitted on `dead.<subject>`."""

    subject: str
    """Without the prefix."""
    reason: str
    payload: str = ""
    """Its first 64 KiB, with U+FFFD for what is not UTF-8."""


class Refusal(Value, frozen=True, kw_only=True):
    subject: str
    reason: str
    time: float
    """Of the last dead letter with this subject and reason."""


class Stream(Value, frozen=True, kw_only=True):
    """Where published events wait for their consumer."""

    subject: str
    waiting: int
    size: int
    """Of those, in bytes."""
    total: int
    """How many it has ever taken."""
    replicas: int


class AdapterHealth(Value, frozen=True, kw_only=True):
    status: AdapterStatus
    time: float
    """When it was heard."""


class AdapterWatch(Protocol):
    async def health(self) -> Mapping[str, AdapterHealth]:
        """The last status of each adapter that a running bot has ever heard, by its id."""

    async def refusals(self) -> Sequence[Refusal]:
        """Why adapters' events were not taken, oldest first."""


def dead_letter(subject: str, data: bytes, reason: object) -> tuple[str, Invalid]:
    """The arguments of `emit` that report an event which was not taken."""
    payload = data[: 2**16].decode(errors="replace")
    return f"dead.{subject}", Invalid(subject=subject, reason=str(reason)[:300], payload=payload)


class Bus(Protocol):
    """Subjects are NATS subjects below the configured prefix; `*` and `>` are wildcards.

    Handlers are given the subject without that prefix. An event that cannot be read as `kind` is
    logged and becomes a dead letter, `Invalid`, and harms no other.
    """

    def emit(self, subject: str, event: Event) -> None:
        """Tell whoever is subscribed. Best effort: it never waits and never fails."""

    def subscribe(
        self, subject: str, kind: type[E], handler: Callable[[str, E], Awaitable[None]]
    ) -> AbstractAsyncContextManager[None]:
        """Hear emitted events, in order. A slow handler misses some; a failing one is logged."""

    async def publish(self, subject: str, events: Sequence[Event]) -> None:
        """Return once all are durable, in order. After an error, publish the same events again."""

    def consume(
        self, subject: str, kind: type[E], handler: Callable[[Sequence[tuple[str, E]]], Awaitable[None]]
    ) -> AbstractAsyncContextManager[None]:
        """Take published events, in order and at least once. Nothing is acknowledged if `handler` raises."""

    async def request(self, subject: str, event: Event, kind: type[E], timeout: float) -> E:
        """Ask one responder, and return its answer."""

    def respond(
        self, subject: str, kind: type[E], handler: Callable[[str, E], Awaitable[Event]]
    ) -> AbstractAsyncContextManager[None]:
        """Answer requests, side by side. If `handler` raises, the caller gets `BusTimeout`."""

    async def streams(self) -> Sequence[Stream]:
        """None if the bus is embedded. Raises `BusUnavailable` if its server or JetStream does not answer."""
