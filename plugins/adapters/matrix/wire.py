"""What the homeserver answers. An event's content is whatever its sender wrote, so it is read with care."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec

from hubbub.plugins.adapters.common.payloads import convert

Json = dict[str, Any]


class Event(msgspec.Struct, frozen=True):
    type: str
    content: Json = {}
    sender: str = ""
    event_id: str = ""
    state_key: str | None = None
    origin_server_ts: float = 0
    redacts: object = None
    unsigned: Json = {}

    def membership_of(self, user: str) -> str:
        return text(self.content, "membership") if (self.type, self.state_key) == ("m.room.member", user) else ""


class Events(msgspec.Struct, frozen=True):
    events: list[object] = []
    limited: bool = False
    """Of a timeline: earlier events were left out."""
    prev_batch: str = ""


class RoomUpdate(msgspec.Struct, frozen=True):
    state: Events = Events()
    timeline: Events = Events()
    invite_state: Events = Events()


class RoomUpdates(msgspec.Struct, frozen=True):
    join: dict[str, RoomUpdate] = {}
    invite: dict[str, RoomUpdate] = {}
    leave: dict[str, object] = {}


class Sync(msgspec.Struct, frozen=True):
    next_batch: str
    rooms: RoomUpdates = RoomUpdates()
    account_data: Events = Events()


class Page(msgspec.Struct, frozen=True):
    chunk: list[object] = []
    end: str = ""


def events_in(values: Iterable[object]) -> list[Event]:
    """Less those that are malformed."""
    events = []
    for value in values:
        with suppress(ValueError):
            events.append(convert(value, Event))
    return events


def dig(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text(value: object, *keys: str) -> str:
    return found if isinstance(found := dig(value, *keys), str) else ""


def texts(value: object, *keys: str) -> list[str]:
    return [each for each in found if isinstance(each, str)] if isinstance(found := dig(value, *keys), list) else []
