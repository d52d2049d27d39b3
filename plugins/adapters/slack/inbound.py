"""Which of Slack's envelopes matter to us, and as what. Ids come from the message, so a retry has the same."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.payloads import convert
from hubbub.plugins.adapters.common.settings import AllowLists
from hubbub.plugins.adapters.slack.directory import Directory, app_name
from hubbub.plugins.adapters.slack.objects import (
    Account,
    Callback,
    Envelope,
    Identified,
    Message,
    MessageEvent,
    Press,
    SlashCommand,
)
from hubbub.plugins.adapters.slack.segments import read_segments, read_text
from hubbub.schemas import Inbound, Mention, Quote, Receipt, Segment, Sender, Text

SPOKEN = "", "file_share", "thread_broadcast", "me_message", "bot_message"  # other subtypes are Slack's own notices


@dataclass
class Receiver:
    allowed: AllowLists
    log: logging.Logger
    directory: Directory
    link: Link
    command_prefix: Callable[[], str]

    async def take(self, envelope: Envelope, account: Account) -> None:
        """Raises `ValueError` for a malformed one."""
        event = None
        if envelope.type == "events_api":
            event = await self._event(convert(envelope.payload, Callback).event, account)
        elif envelope.type == "interactive":
            event = await self._press(convert(envelope.payload, Press), account)
        elif envelope.type == "slash_commands":
            event = await self._command(convert(envelope.payload, SlashCommand), account)
        if event:
            await self.link.receive(event)

    async def _event(self, event: dict[str, object], account: Account) -> Inbound | None:
        kind = str(event.get("type"))
        if kind.startswith("subteam_"):
            self.directory.groups_changed()
        elif kind == "user_change":
            self.directory.user_changed(convert(event.get("user"), Identified).id)
        elif kind == "message":
            return await self._message(convert(event, MessageEvent), account)
        return None

    async def _message(self, event: MessageEvent, account: Account) -> Inbound | None:
        kind, message = _change(event)
        if message and kind != "message":
            self.directory.message_changed(event.channel, message.ts)
        if not message or message.subtype not in SPOKEN:
            return None
        if message.user == account.user_id or message.bot_id == account.bot_id:
            if kind == "message" and message.blocks:  # the only word of a post whose answer was lost
                self.link.remember(message.blocks[0].block_id, Receipt(status="sent", message_id=message.ts))
            return None
        if not (author := message.user or message.bot_id):
            raise ValueError("the message has no author")
        if not (blank := await self._blank(event.channel, author, _thread(message), account)):
            return None
        if message.bot_id:
            name = app_name(message) or blank.sender.name
            blank = replace(blank, sender=replace(blank.sender, name=name, is_bot=True))
        if kind == "recall":
            return replace(blank, kind=kind, message_id=f"recall:{message.ts}", target_id=message.ts)
        segments = await self.directory.named(read_segments(message))
        said = replace(blank, segments=(*await self._opening(event.channel, message, segments, account), *segments))
        if kind == "edit":
            when = message.edited.ts if message.edited else event.ts
            return replace(said, kind=kind, message_id=f"edit:{message.ts}:{when}", target_id=message.ts)
        return replace(said, message_id=message.ts, time=float(message.ts)) if segments else None

    async def _press(self, press: Press, account: Account) -> Inbound | None:
        blank = await self._blank(press.channel.id, press.user.id, _thread(press.message), account)
        if not (blank and press.actions):
            return None
        action = press.actions[0]
        return replace(blank, message_id=f"press:{action.action_ts}", segments=(Text(action.value),), standalone=True)

    async def _command(self, command: SlashCommand, account: Account) -> Inbound | None:
        """`/hubbub stop` stands for the agent's own `/stop`, which Slack would keep for itself."""
        if not (blank := await self._blank(command.channel_id, command.user_id, "", account)):
            return None
        words = command.text.strip().removeprefix("/").removeprefix(self.command_prefix()) or "help"
        match [*read_text(words)]:
            case [Text(first), *rest]:
                segments = (Text(self.command_prefix() + first), *rest)
            case rest:
                segments = (*rest,)
        return replace(blank, message_id=f"command:{command.trigger_id}", segments=segments, standalone=True)

    async def _blank(self, channel: str, author: str, thread: str, account: Account) -> Inbound | None:
        """An event with its chat and its sender. None if it is not to be heard."""
        private = channel.startswith("D")
        chat = f"user:{author}" if private else channel
        if not self.allowed.admit(chat, "" if private else chat, author, self.log):
            return None
        sender = Sender(id=author) if author.startswith("B") else await self.directory.sender(author, account)
        return Inbound(
            chat_id=chat,
            thread=thread,
            private=private,
            message_id="",
            sender=sender,
            bot_id=account.user_id,
            bot_name=await self.directory.own_name(account),
            chat_title=self.directory.known_title(chat),
        )

    async def _opening(self, channel: str, message: Message, segments: list[Segment], account: Account) -> list[Quote]:
        """A thread's history lacks its first message, so a reply there that is meant for us quotes it."""
        called = {segment.user_id for segment in segments if isinstance(segment, Mention)}
        for_us = account.user_id in called if called else message.parent_user_id == account.user_id
        if not for_us or not (thread := _thread(message)):
            return []
        return [await self.directory.quote(channel, thread) or Quote(thread, message.parent_user_id)]


def _change(event: MessageEvent) -> tuple[str, Message | None]:
    """A link's preview or a thread's new reply also changes a message, and is no edit."""
    now, before = event.message, event.previous_message
    if event.subtype == "message_deleted" or (now and now.subtype == "tombstone"):
        return "recall", before
    if event.subtype == "message_changed":
        return "edit", now if now and now.edited and not (before and before.text == now.text) else None
    return "message", event


def _thread(message: Message) -> str:
    """A thread's first message belongs to the channel."""
    return message.thread_ts if message.thread_ts and message.thread_ts != message.ts else ""
