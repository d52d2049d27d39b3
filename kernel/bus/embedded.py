"""The bus within one process. Events are passed as they are, and a publish is a call of its consumer."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import trio

from hubbub.schemas import BusTimeout, BusUnavailable, Event, Stream, dead_letter, decode, encode

E = TypeVar("E", bound=Event)
SUBSCRIBER_BACKLOG = 1024
REMEMBERED_SUBJECTS = 1024

log = logging.getLogger("hubbub.bus")


@dataclass(frozen=True, eq=False)
class _Route:
    pattern: list[str]
    kind: type[Event]
    target: Any

    def matches(self, subject: str) -> bool:
        tokens = subject.split(".")
        if self.pattern[-1] == ">":
            if len(tokens) < len(self.pattern):
                return False
        elif len(tokens) != len(self.pattern):
            return False
        return all(want in (got, "*", ">") for want, got in zip(self.pattern, tokens, strict=False))


class _Routes:
    def __init__(self) -> None:
        self._all: list[_Route] = []
        self.matching = lru_cache(REMEMBERED_SUBJECTS)(self._matching)

    def _matching(self, subject: str) -> list[_Route]:
        return [route for route in self._all if route.matches(subject)]

    def first(self, subject: str) -> _Route:
        if not (found := self.matching(subject)):
            raise BusUnavailable(f"nothing listens on {subject}")
        return found[0]

    @contextmanager
    def adding(self, subject: str, kind: type[Event], target: object) -> Iterator[None]:
        self._all.append(route := _Route(subject.split("."), kind, target))
        self.matching.cache_clear()
        try:
            yield
        finally:
            self._all.remove(route)
            self.matching.cache_clear()


class EmbeddedBus:
    def __init__(self) -> None:
        self._subscribers, self._consumers, self._responders = _Routes(), _Routes(), _Routes()

    async def streams(self) -> Sequence[Stream]:
        return ()

    def emit(self, subject: str, event: Event) -> None:
        for route in self._subscribers.matching(subject):
            with suppress(trio.WouldBlock):
                route.target.send_nowait((subject, event))

    @asynccontextmanager
    async def subscribe(
        self, subject: str, kind: type[E], handler: Callable[[str, E], Awaitable[None]]
    ) -> AsyncIterator[None]:
        send, receive = trio.open_memory_channel[tuple[str, Event]](SUBSCRIBER_BACKLOG)

        async def listen() -> None:
            async for heard, event in receive:
                try:
                    if (readable := self._read(heard, event, kind)) is not None:
                        await handler(heard, readable)
                except Exception:
                    log.exception("a subscriber failed", extra={"subject": heard})

        with self._subscribers.adding(subject, kind, send):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(listen)
                yield
                nursery.cancel_scope.cancel()

    async def publish(self, subject: str, events: Sequence[Event]) -> None:
        route = self._consumers.first(subject)
        readable = [(subject, read) for event in events if (read := self._read(subject, event, route.kind))]
        try:
            if readable:
                await route.target(readable)
        except Exception as error:
            raise BusUnavailable(f"{subject} was not stored: {error}") from error

    @asynccontextmanager
    async def consume(
        self, subject: str, kind: type[E], handler: Callable[[Sequence[tuple[str, E]]], Awaitable[None]]
    ) -> AsyncIterator[None]:
        with self._consumers.adding(subject, kind, handler):
            yield

    async def request(self, subject: str, event: Event, kind: type[E], timeout: float) -> E:
        route = self._responders.first(subject)
        with trio.move_on_after(timeout):
            try:
                asked = self._read(subject, event, route.kind)
                if asked and (answer := self._read(subject, await route.target(subject, asked), kind)):
                    return answer
            except Exception:
                log.exception("a responder failed", extra={"subject": subject})
        raise BusTimeout(f"no valid answer on {subject}")

    @asynccontextmanager
    async def respond(
        self, subject: str, kind: type[E], handler: Callable[[str, E], Awaitable[Event]]
    ) -> AsyncIterator[None]:
        with self._responders.adding(subject, kind, handler):
            yield

    def _read(self, subject: str, event: Event, kind: type[E]) -> E | None:
        """An event of another class goes through JSON, as it would on NATS."""
        if isinstance(event, kind):
            return event
        data = b""
        try:
            return decode(data := encode(event), kind)
        except (ValueError, TypeError) as error:
            log.warning("skipped an unreadable event", extra={"subject": subject, "error": error})
            if not subject.startswith("dead."):
                self.emit(*dead_letter(subject, data, error))
            return None
