"""What every event and record is made of."""

import os
import time
from typing import Protocol

import msgspec


def new_id() -> str:
    """A unique id. Ids sort by their time of making, to the microsecond."""
    return f"{time.time_ns() // 1000:014x}{os.urandom(5).hex()}"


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
