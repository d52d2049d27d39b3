"""A room's new events: those of a sync, with what it left out, and without what came before the bot."""

import json
import logging

from hubbub.plugins.adapters.matrix.client import Client, MatrixError
from hubbub.plugins.adapters.matrix.inbound import TALK
from hubbub.plugins.adapters.matrix.wire import Event, Events, Page, events_in, text

STATE = "m.room.create", "m.room.encryption", "m.room.member", "m.room.name", "m.room.power_levels"
MEMBERS = {"lazy_load_members": True, "include_redundant_members": True}  # those who speak, each time they do
SYNC_FILTER = json.dumps(
    {
        "presence": {"types": []},
        "account_data": {"types": ["m.direct"]},
        "room": {
            "account_data": {"types": []},
            "ephemeral": {"types": []},
            "state": {"types": STATE, **MEMBERS},
            "timeline": {"types": [*TALK, *STATE], "limit": 50},
        },
    }
)
PAGE, MAX_PAGES = 500, 20


async def left_out(client: Client, room_id: str, timeline: Events, since: str, log: logging.Logger) -> list[Event]:
    """The events between the last sync and a timeline that the homeserver cut short, oldest first."""
    events: list[Event] = []
    start = timeline.prev_batch if timeline.limited else ""
    asked = {"to": since, "dir": "b", "limit": str(PAGE), "filter": json.dumps({"types": [*TALK, "m.room.member"]})}
    for _ in range(MAX_PAGES):
        if not start:
            break
        try:
            page = await client.get(Page, "rooms", room_id, "messages", query=asked | {"from": start})
        except MatrixError as error:
            if not error.final:
                raise
            break
        events += events_in(page.chunk)
        start = page.end if page.end != start else ""
    if start:
        log.warning("could not catch up on all that was said", extra={"room": room_id, "read": len(events)})
    return events[::-1]


def since_invited(events: list[Event], us: str) -> list[Event]:
    """A room that was just joined comes with its past. People do write as soon as they have invited the bot."""
    for index, event in reversed(list(enumerate(events))):
        now, before = event.membership_of(us), text(event.unsigned, "prev_content", "membership")
        if now == "invite" or (now == "join" and before not in ("invite", "join")):
            return events[index:]
    return events
