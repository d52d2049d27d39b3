"""The fields that we read of Discord's objects."""

from datetime import datetime
from typing import Annotated, Any

import msgspec

Snowflake = Annotated[str, msgspec.Meta(pattern=r"\A[0-9]{1,20}\Z")]


class Frame(msgspec.Struct):
    op: int
    d: Any = None
    s: int | None = None
    t: str | None = None


class Hello(msgspec.Struct):
    heartbeat_interval: Annotated[float, msgspec.Meta(gt=0)]
    """In milliseconds."""


class StartLimit(msgspec.Struct):
    remaining: int
    reset_after: float
    """In milliseconds."""


class GatewayInfo(msgspec.Struct):
    url: str
    session_start_limit: StartLimit


class Identified(msgspec.Struct):
    id: Snowflake


class User(Identified):
    username: str = ""
    global_name: str | None = None
    bot: bool = False
    system: bool = False


class Ready(msgspec.Struct):
    session_id: str
    resume_gateway_url: str
    user: User


class Member(msgspec.Struct):
    user: User | None = None
    nick: str | None = None
    roles: tuple[Snowflake, ...] = ()


class Mentioned(User):
    member: Member | None = None


class RoleTags(msgspec.Struct):
    bot_id: str = ""


class Role(Identified):
    name: str = ""
    tags: RoleTags | None = None


class Channel(Identified):
    type: int
    name: str | None = None
    guild_id: Snowflake | None = None
    parent_id: Snowflake | None = None


class Server(Identified):
    channels: tuple[Channel, ...] = ()
    members: tuple[Member, ...] = ()


class Attachment(Identified):
    filename: str = ""
    url: str = ""
    size: int | None = None
    content_type: str | None = None


class StickerItem(Identified):
    name: str = ""
    format_type: int = 1


class Field(msgspec.Struct):
    name: str = ""
    value: str = ""


class Label(msgspec.Struct):
    """An embed's footer, or a poll's question or answer."""

    text: str | None = None


class Answer(msgspec.Struct):
    poll_media: Label


class Poll(msgspec.Struct):
    question: Label
    answers: tuple[Answer, ...] = ()


class Embed(msgspec.Struct):
    type: str = "rich"
    title: str | None = None
    description: str | None = None
    url: str | None = None
    fields: tuple[Field, ...] = ()
    footer: Label | None = None


class Content(msgspec.Struct, kw_only=True):
    content: str = ""
    mentions: tuple[Mentioned, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    sticker_items: tuple[StickerItem, ...] = ()
    embeds: tuple[Embed, ...] = ()
    poll: Poll | None = None


class Snapshot(msgspec.Struct):
    message: Content


class Reference(msgspec.Struct):
    message_id: Snowflake | None = None


class Message(Content, kw_only=True):
    id: Snowflake
    channel_id: Snowflake
    author: User
    type: int = 0
    channel_type: int | None = None
    guild_id: Snowflake | None = None
    member: Member | None = None
    webhook_id: str | None = None
    timestamp: datetime | None = None
    edited_timestamp: datetime | None = None
    message_reference: Reference | None = None
    referenced_message: "Message | None" = None
    message_snapshots: tuple[Snapshot, ...] = ()


class Deletion(msgspec.Struct):
    """Of one message, or of many."""

    id: Snowflake | None = None
    ids: tuple[Snowflake, ...] = ()


class Press(msgspec.Struct):
    custom_id: str = ""


class Interaction(Identified):
    type: int
    token: str
    channel_id: Snowflake
    guild_id: Snowflake | None = None
    member: Member | None = None
    user: User | None = None
    data: Press | None = None


class Problem(msgspec.Struct):
    message: str = ""
    code: int = 0
    errors: Any = None
    retry_after: float = 0
    everywhere: bool = msgspec.field(default=False, name="global")
