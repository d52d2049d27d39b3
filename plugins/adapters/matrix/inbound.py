"""From a room's event to ours, with what must be known of the message that it refers to."""

from collections.abc import Mapping
from dataclasses import dataclass

from hubbub.plugins.adapters.common.recent import Recent
from hubbub.plugins.adapters.matrix.client import Client, MatrixError
from hubbub.plugins.adapters.matrix.rooms import Room
from hubbub.plugins.adapters.matrix.segments import segments_of
from hubbub.plugins.adapters.matrix.wire import Event, Json, dig, text
from hubbub.schemas import Inbound, Quote, Segment, Sender, Text

MESSAGES = "m.room.message", "m.sticker"
TALK = *MESSAGES, "m.reaction", "m.room.redaction"
REMEMBERED = 8192
QUOTED_CHARACTERS = 500
MAX_ID = 255


@dataclass(frozen=True)
class _Earlier:
    sender: str
    thread: str
    text: str


class Reader:
    def __init__(self, client: Client) -> None:
        self._client = client
        # The homeserver could be asked each time, but a redaction takes an event's thread away.
        self._earlier = Recent[tuple[str, str], _Earlier](REMEMBERED)

    def note(self, room: Room, event: Event) -> _Earlier | None:
        if event.type not in MESSAGES or _related(event, "m.replace"):
            return None
        body = text(event.content, "body")[:QUOTED_CHARACTERS]
        return self._earlier.put((room.id, event.event_id), _Earlier(event.sender, _related(event, "m.thread"), body))

    async def read(self, room: Room, event: Event, names: Mapping[str, str], *, private: bool) -> Inbound | None:
        """None if it says nothing, or is not valid."""
        kind, target = _purpose(event)
        author, thread, content = event.sender, _related(event, "m.thread"), event.content
        if kind != "message":
            if not (original := await self._find(room, target)) or (kind == "edit" and original.sender != author):
                return None
            author, thread = original.sender if kind == "recall" else author, original.thread
        segments: list[Segment] = []
        if kind == "reaction":
            segments = [Text(text(content, "m.relates_to", "key"))]
        elif kind != "recall":
            content = content if kind == "message" else content.get("m.new_content", {})
            if not isinstance(content, dict) or not (segments := await self._said(room, event, content)):
                return None
        name = names.get(author) or author[1:].partition(":")[0]
        if segments and content.get("msgtype") == "m.emote":
            segments.insert(isinstance(segments[0], Quote), Text(f"* {name} "))
        return Inbound(
            chat_id=room.id,
            message_id=event.event_id,
            sender=Sender(
                id=author, name=name, roles=room.roles_of(author), is_bot=content.get("msgtype") == "m.notice"
            ),
            segments=tuple(segments),
            thread=thread,
            private=private,
            kind=kind,
            target_id=target,
            bot_id=self._client.user_id,
            time=event.origin_server_ts / 1000 or None,
        )

    async def _said(self, room: Room, event: Event, content: Json) -> list[Segment]:
        relation, quote = event.content.get("m.relates_to"), None
        if (answered := text(relation, "m.in_reply_to", "event_id")) and dig(relation, "is_falling_back") is not True:
            original = await self._find(room, answered)
            quote = Quote(answered, original.sender, original.text) if original else Quote(answered[:MAX_ID])
        kind = event.type if event.type == "m.sticker" else text(content, "msgtype")
        segments = segments_of(content, kind, self._client.user_id, quote.user_id if quote else None)
        return [quote, *segments] if quote and segments else segments

    async def _find(self, room: Room, event_id: str) -> _Earlier | None:
        if known := self._earlier.get((room.id, event_id)):
            return known
        if not _is_id(event_id):
            return None
        try:
            return self.note(room, await self._client.get(Event, "rooms", room.id, "event", event_id))
        except MatrixError as error:
            if error.final or error.status in (200, 500):  # one odd event must not hold up all rooms
                return None
            raise


def _purpose(event: Event) -> tuple[str, str]:
    """Our kind of event, and the message that it applies to."""
    if event.type == "m.room.redaction":  # room version 11 moved the target into the content
        return "recall", event.redacts if isinstance(event.redacts, str) else text(event.content, "redacts")
    if event.type == "m.reaction":
        return "reaction", _related(event, "m.annotation")
    return ("edit", target) if (target := _related(event, "m.replace")) else ("message", "")


def _related(event: Event, how: str) -> str:
    relation = event.content.get("m.relates_to")
    return target if dig(relation, "rel_type") == how and _is_id(target := text(relation, "event_id")) else ""


def _is_id(event_id: str) -> bool:
    return event_id.startswith("$") and len(event_id) <= MAX_ID and event_id.isprintable()
