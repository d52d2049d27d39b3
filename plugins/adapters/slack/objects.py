"""The fields that we read of Slack's objects."""

from typing import Annotated, Any

import msgspec

Id = Annotated[str, msgspec.Meta(pattern=r"\A[A-Z0-9]{2,64}\Z")]
Stamp = Annotated[str, msgspec.Meta(pattern=r"\A[0-9]{1,11}\.[0-9]{1,9}\Z")]
"""A message's `ts`: its time, and its id within its channel."""


class Envelope(msgspec.Struct):
    type: str
    envelope_id: str = ""
    payload: Any = None
    reason: str = ""


class Identified(msgspec.Struct):
    id: Id


class SharedFile(Identified):
    name: str | None = None
    mimetype: str = ""
    size: int | None = None
    subtype: str = ""
    mode: str = ""
    url_private: str = ""


class Field(msgspec.Struct):
    title: Any = None
    value: Any = None


class Block(msgspec.Struct):
    block_id: str = ""
    type: str = ""
    text: Any = None
    fields: Any = None
    elements: Any = None


class Card(msgspec.Struct):
    """What Slack calls an attachment: a shared message, a link's preview or an app's card."""

    is_share: bool = False
    ts: str | float = ""
    author_id: str = ""
    author_name: str | None = None
    pretext: str | None = None
    title: str | None = None
    text: str = ""
    fallback: str = ""
    fields: tuple[Field, ...] | None = None
    blocks: tuple[Block, ...] = ()


class BotProfile(msgspec.Struct):
    name: str = ""


class Edited(msgspec.Struct):
    ts: Stamp


class Message(msgspec.Struct):
    ts: Stamp
    subtype: str = ""
    text: str = ""
    user: Id | None = None
    bot_id: Id | None = None
    username: str = ""
    bot_profile: BotProfile | None = None
    thread_ts: Stamp | None = None
    parent_user_id: str = ""
    edited: Edited | None = None
    files: tuple[SharedFile, ...] = ()
    attachments: tuple[Card, ...] = ()
    blocks: tuple[Block, ...] = ()


class MessageEvent(Message, kw_only=True):
    channel: Id
    message: Message | None = None
    previous_message: Message | None = None


class Callback(msgspec.Struct):
    event: dict[str, Any]


class Action(msgspec.Struct):
    action_ts: Stamp
    value: str = ""


class Press(msgspec.Struct):
    user: Identified
    channel: Identified
    message: Message
    actions: tuple[Action, ...]


class SlashCommand(msgspec.Struct):
    user_id: Id
    channel_id: Id
    trigger_id: Annotated[str, msgspec.Meta(min_length=1, max_length=256)]
    text: str = ""


class Profile(msgspec.Struct):
    display_name: str = ""
    real_name: str = ""


class User(Identified):
    name: str = ""
    team_id: str = ""
    profile: Profile | None = None
    is_bot: bool = False
    is_admin: bool = False
    is_owner: bool = False


class Conversation(Identified):
    name: str = ""
    is_mpim: bool = False


class Group(Identified):
    users: tuple[str, ...] = ()


class Account(msgspec.Struct):
    """Ours, as `auth.test` tells it."""

    user_id: Id
    team_id: str = ""
    bot_id: str = ""
    user: str = ""
    team: str = ""


class Ticket(msgspec.Struct):
    upload_url: str
    file_id: Id


class Outcome(msgspec.Struct):
    ok: bool
    error: str = ""
    needed: str = ""
