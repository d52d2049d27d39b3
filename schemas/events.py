"""What every event and record is made of."""

import os
import time
from typing import Protocol

import msgspec

_noise: list[str] = []  # drawn ahead, as a system call would cost more than the rest of an event
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_noise.clear)


def new_id() -> str:
    """A unique id. Ids sort by their time of making, to the microsecond."""
    try:
        tail = _noise.pop()
    except IndexError:
        tail, *more = os.urandom(5 * 256).hex(" ", 5).split()
        _noise.extend(more)
    return f"{time.time_ns() // 1000:014x}{tail}"


class Value(msgspec.Struct, frozen=True, omit_defaults=True):
    """An immutable value that can be stored or sent as JSON. Defaults are left out of the JSON."""


class Event(Value, frozen=True, kw_only=True):
    """Something on the bus. Declare a subclass with `frozen=True, kw_only=True`."""

    id: str = msgspec.field(default_factory=new_id)
    correlation_id: str = ""
    """Shared by all events about one piece of work; usually a turn's id."""
    causation_id: str = ""
    """The id of the event or message that led to this one."""


class Clock(Protocol):
    """Wall time. Use it for every time that is stored, so that tests can move it."""

    def now(self) -> float:
        """Seconds since the Unix epoch."""
