"""From a room's event to ours, with what must be known of the message that it refers to."""

from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from hubbub.plugins.adapters.common.recent import Recent
from hubbub.plugins.adapters.matrix.client import Client, MatrixError
from hubbub.plugins.adapters.matrix.places import Place, Places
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
    def __init__(self, client: Client, places: Places) -> None:
        self._client, self._places = client, places
        self._earlier = Recent[tuple[str, str], _Earlier](REMEMBERED)

    async def note(self, room: Room, event: Event, here: Place) -> Place:
        """Where an event belongs: a change goes where its message went. The bot's own must be noted too."""
        kind, target = _purpose(event)
        if kind == "message":
            self._remember(room, event)
            return await self._places.file(room.id, event.event_id, replace(here, thread=_related(event, "m.thread")))
        if kind != "reaction":  # a quote must not bring back what it said before
            self._earlier.forget((room.id, target))
        if not (place := await self._places.find(room.id, target)):
            original = await self._find(room, target)
            return replace(here, thread=original.thread if original else "")
        return replace(here, thread=place.thread) if kind == "reaction" else place

    async def recalls_what_we_have(self, room: Room, event: Event) -> bool:
        """That counts even from a moderator whom the allow-lists leave out."""
        kind, target = _purpose(event)
        return kind == "recall" and bool(await self._places.find(room.id, target))

    async def read(self, room: Room, event: Event, place: Place, names: Mapping[str, str]) -> Inbound | None:
        """None if it says nothing, or is not valid."""
        kind, target = _purpose(event)
        author, content = event.sender, event.content
        if kind != "message":
            if not (original := await self._find(room, target)) or (kind == "edit" and original.sender != author):
                return None
            if kind == "recall" and original.sender != self._client.user_id:
                author = original.sender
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
            chat_id=place.chat_id,
            message_id=event.event_id,
            sender=Sender(
                id=author, name=name, roles=room.roles_of(author), is_bot=content.get("msgtype") == "m.notice"
            ),
            segments=tuple(segments),
            thread=place.thread,
            private=place.private,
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

    def _remember(self, room: Room, event: Event) -> _Earlier | None:
        if event.type not in MESSAGES or _related(event, "m.replace"):
            return None
        edit = dig(event.unsigned, "m.relations", "m.replace", "content", "m.new_content")  # the latest valid one
        body = text(edit or event.content, "body")[:QUOTED_CHARACTERS] if event.content else ""
        return self._earlier.put((room.id, event.event_id), _Earlier(event.sender, _related(event, "m.thread"), body))

    async def _find(self, room: Room, event_id: str) -> _Earlier | None:
        if known := self._earlier.get((room.id, event_id)):
            return known
        if not _is_id(event_id):
            return None
        try:
            return self._remember(room, await self._client.get(Event, "rooms", room.id, "event", event_id))
        except MatrixError as error:
            if error.passing and error.status != 404:
                raise
            return None  # one odd event must not hold up all rooms


def _purpose(event: Event) -> tuple[str, str]:
    """Our kind of event, and the message that it applies to."""
    if event.type == "m.room.redaction":  # room version 11 moved the target into the content
        target = event.redacts if isinstance(event.redacts, str) else text(event.content, "redacts")
        return "recall", target if _is_id(target) else ""
    if event.type == "m.reaction":
        return "reaction", _related(event, "m.annotation")
    return ("edit", target) if (target := _related(event, "m.replace")) else ("message", "")


def _related(event: Event, how: str) -> str:
    relation = event.content.get("m.relates_to")
    return target if dig(relation, "rel_type") == how and _is_id(target := text(relation, "event_id")) else ""


def _is_id(event_id: str) -> bool:
    return event_id.startswith("$") and len(event_id) <= MAX_ID and event_id.isprintable()
