"""From a room's event to ours, with what must be known of the message that it refers to."""

from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.names import Names
from hubbub.plugins.adapters.common.recent import Recent
from hubbub.plugins.adapters.common.wording import worded
from hubbub.plugins.adapters.matrix.client import Client, MatrixError
from hubbub.plugins.adapters.matrix.places import Place, Places
from hubbub.plugins.adapters.matrix.rooms import Room
from hubbub.plugins.adapters.matrix.segments import POLLS, segments_of
from hubbub.plugins.adapters.matrix.wire import Event, Json, dig, text
from hubbub.schemas import Inbound, Quote, Segment, Sender, Text

MESSAGES = "m.room.message", "m.sticker", *POLLS
TALK = *MESSAGES, "m.reaction", "m.room.redaction"
REMEMBERED = 8192
REMEMBERED_CHARACTERS = 500
MAX_ID = 255


@dataclass(frozen=True)
class _Earlier:
    sender: str
    thread: str
    text: str | None
    """None in the cache, if it is too long to keep."""


class Reader:
    def __init__(self, client: Client, places: Places, link: Link) -> None:
        self._client, self._places = client, places
        self._earlier = Recent[tuple[str, str], _Earlier](REMEMBERED)
        self._names = Names(link, "a member's name", self._ask_name)  # by room and user

    def meet(self, room: Room, event: Event) -> None:
        if event.type == "m.room.member" and event.state_key:
            self._names.put((room.id, event.state_key), text(event.content, "displayname"))

    async def name(self, room: Room, user: str) -> str:
        return await self._names.get((room.id, user)) or _localpart(user)

    async def quote(self, room: Room, event_id: str) -> Quote | None:
        if (original := await self._find(room, event_id)) and original.text is None:
            original = await self._fetch(room, event_id) or original
        if not original:
            return None
        return Quote(event_id, original.sender, original.text or "", await self.name(room, original.sender))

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
        name = names.get(author) or _localpart(author)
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
            bot_name=room.own_name or _localpart(room.us),
            chat_title="" if place.private else room.title,
            time=event.origin_server_ts / 1000 or None,
        )

    async def _said(self, room: Room, event: Event, content: Json) -> list[Segment]:
        quote = None
        if answered := _answered(event):
            quote = await self.quote(room, answered) or Quote(answered[:MAX_ID])
        segments = segments_of(content, _kind(event, content), room.us, quote.user_id if quote else None)
        return [quote, *segments] if quote and segments else segments

    def _remember(self, room: Room, event: Event) -> _Earlier | None:
        if event.type not in MESSAGES or _related(event, "m.replace"):
            return None
        edit = dig(event.unsigned, "m.relations", "m.replace", "content", "m.new_content")  # the latest valid one
        content = edit if event.content and isinstance(edit, dict) else event.content
        shown = {key: value for key, value in content.items() if key != "m.mentions"}
        words = worded(segments_of(shown, _kind(event, content), room.us, "" if _answered(event) else None))
        whole = _Earlier(event.sender, _related(event, "m.thread"), words)
        kept = whole if len(words) <= REMEMBERED_CHARACTERS else _Earlier(whole.sender, whole.thread, None)
        self._earlier.put((room.id, event.event_id), kept)
        return whole

    async def _ask_name(self, member: tuple[str, str]) -> str:
        room_id, user = member
        return text(await self._client.get(Json, "rooms", room_id, "state", "m.room.member", user), "displayname")

    async def _find(self, room: Room, event_id: str) -> _Earlier | None:
        return self._earlier.get((room.id, event_id)) or await self._fetch(room, event_id)

    async def _fetch(self, room: Room, event_id: str) -> _Earlier | None:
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


def _kind(event: Event, content: Json) -> str:
    return text(content, "msgtype") if event.type == "m.room.message" else event.type


def _answered(event: Event) -> str:
    """In a thread, a message that replies to nothing names the one before it, for clients without threads."""
    relation = event.content.get("m.relates_to")
    return "" if dig(relation, "is_falling_back") is True else text(relation, "m.in_reply_to", "event_id")


def _localpart(user: str) -> str:
    return user[1:].partition(":")[0]


def _related(event: Event, how: str) -> str:
    relation = event.content.get("m.relates_to")
    return target if dig(relation, "rel_type") == how and _is_id(target := text(relation, "event_id")) else ""


def _is_id(event_id: str) -> bool:
    return event_id.startswith("$") and len(event_id) <= MAX_ID and event_id.isprintable()
