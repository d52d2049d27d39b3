"""The adapter protocol: what travels on `adapter.<instance>.in`, `.send`, `.status` and `.lookup`."""

from typing import Annotated, Literal

import msgspec

from hubbub.schemas.chat import ApiCall, Sender
from hubbub.schemas.events import Event, Value
from hubbub.schemas.segments import Mention, Quote, Segment

_Id = Annotated[str, msgspec.Meta(min_length=1, max_length=512)]


class Inbound(Event, frozen=True, kw_only=True):
    """Something said on a platform. Published durably on `in`."""

    chat_id: _Id
    message_id: _Id
    """The same each time the platform delivers it. An edit or a recall has its own."""
    sender: Sender
    segments: tuple[Segment, ...] = ()
    thread: str = ""
    private: bool = False
    kind: str = "message"
    """Or `edit` or `recall`. Any other kind is recorded, and starts no turn."""
    target_id: str = ""
    """The message that an edit or a recall applies to."""
    bot_id: str = ""
    """The platform's id for our own account, by which mentions of it are known."""
    bot_name: str = ""
    """What people in this chat see as our own account's name."""
    chat_title: str = ""
    """A group's name, if it is known without asking."""
    time: float | None = None
    standalone: bool = False
    """No fragment will follow, as with a terminal line or an HTTP request."""
    for_agent: str = ""
    """The id of the one agent that it is for, where the platform lets people choose. No other answers it."""
    api_call: ApiCall | None = None
    """Set if a program asks, and no person in a chat. It counts only with `private`."""


class SendRequest(Event, frozen=True, kw_only=True):
    """One part to send. A request on `send`, answered by a `Receipt`."""

    part_id: str
    """The same on every retry. An adapter that has sent this part returns the first receipt."""
    deadline: float
    """Seconds since the epoch. After it, an adapter must not start to send."""
    chat_id: str
    thread: str = ""
    private: bool = False
    operation: str = "send"
    """Or `edit`, `delete`, `react` or `typing`. An adapter rejects one that it has not declared."""
    segments: tuple[Segment, ...] = ()
    target_id: str = ""
    """The platform's id of the message to edit, delete or react to."""
    reaction: str = ""
    draft: bool = False
    """An edit will replace this text."""
    final: bool = False
    """It is a turn's reply, and no notice or question on the way."""


class Receipt(Event, frozen=True, kw_only=True):
    """`retry` and `rejected` mean that nothing was sent; `unknown`, that it may have been."""

    status: Literal["sent", "retry", "rejected", "unknown"]
    message_id: str = ""
    """The platform's id for what was sent."""
    retry_after: float = 0.0
    reason: str = ""


class Lookup(Event, frozen=True, kw_only=True):
    """A request on `lookup`, answered by `LookedUp`: what a turn needs to know of a chat, and the store lacks."""

    chat_id: str
    thread: str = ""
    private: bool = False
    title: bool = False
    """Whether the chat's title is wanted."""
    message_ids: tuple[str, ...] = ()
    """Messages of this chat: those that are quoted, and a thread's id for its opening message."""
    user_ids: tuple[str, ...] = ()


class LookedUp(Event, frozen=True, kw_only=True):
    """Whatever the platform would not tell in time is left out, and so is a message of any other chat."""

    title: str = ""
    messages: tuple[Quote, ...] = ()
    people: tuple[Mention, ...] = ()


class Capabilities(Value, frozen=True, kw_only=True):
    platform: str = ""
    """Its name as people say it, such as `QQ`."""
    lookups: bool = False
    """It answers requests on `lookup`."""
    operations: tuple[str, ...] = ("send",)
    edit_interval_seconds: float | None = None
    """Replies are streamed as edits this far apart. None: they are sent whole."""
    private_drafts: bool = False
    """Only the operator sees drafts, and an edit leaves no trace of them."""
    paced: bool = True
    """Whether messages to one chat need a pause between them."""
    max_length: Annotated[int, msgspec.Meta(ge=1)] | None = None
    """The most text in one message, in `length_unit`. A longer part comes in pieces."""
    length_unit: Literal["characters", "utf16", "bytes"] = "characters"
    """Code points, UTF-16 code units, or bytes of UTF-8."""
    max_lines: Annotated[int, msgspec.Meta(ge=1)] | None = None
    """Where each line is a message of its own: how many a reply may take."""
    markdown: bool = True
    """It renders Markdown, or wants it as written. False: replies come as clean text."""
    quotes: bool = False
    """It can show a `Quote` segment."""
    mentions: bool = False
    """It can show a `Mention` segment."""
    buttons: bool = False
    """It can show `Button` segments under a text."""
    media: tuple[str, ...] = ()
    """The types of media segment that it can send. Each comes in a request of its own; others come as their names."""
    private_chat: str = ""
    """The id of a user's private chat, with `{id}` for the user's. Empty: it cannot write to someone first."""


class AdapterStatus(Event, frozen=True, kw_only=True):
    """Emitted on `status` at each change, and every ten seconds."""

    connected: bool
    capabilities: Capabilities = Capabilities()
    detail: str = ""
