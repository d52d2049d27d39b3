"""Which of the gateway's events matter to us, and as what."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import trio
from msgspec.structs import replace

from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.calls import CallFailed
from hubbub.plugins.adapters.common.payloads import convert
from hubbub.plugins.adapters.common.recent import Recent
from hubbub.plugins.adapters.common.reconnect import Disconnected
from hubbub.plugins.adapters.common.settings import AllowLists
from hubbub.plugins.adapters.discord.api import Api
from hubbub.plugins.adapters.discord.directory import Directory
from hubbub.plugins.adapters.discord.objects import Channel, Deletion, Interaction, Message, Role
from hubbub.plugins.adapters.discord.segments import REPLY, read_segments, sender_of
from hubbub.schemas import Inbound, Sender, Text, new_id

SPOKEN = 0, REPLY, 20, 23  # the last two are a bot's answers to commands. Other types are Discord's own notices
THREADS = 10, 11, 12
COMPONENT = 3
PRESS_SECONDS = 3  # Discord waits no longer
REMEMBERED = 10_000
LOOKUPS = 3  # of one channel. Each that fails holds up all later events


@dataclass
class Receiver:
    allowed: AllowLists
    api: Api
    directory: Directory
    link: Link
    nursery: trio.Nursery
    log: logging.Logger

    def __post_init__(self) -> None:
        self._parents: Recent[str, str] = Recent(REMEMBERED)  # by channel. Empty if it is no thread
        self._failures: Recent[str, int] = Recent(100)  # by channel
        self._roles: Recent[str, dict[str, Role]] = Recent(100)  # by server
        self._heard: Recent[str, Inbound] = Recent(REMEMBERED)  # a deletion does not say whose message it was

    async def take(self, name: str, data: object, bot_id: str) -> None:
        """Raises `ValueError` for a malformed event, and `Disconnected` for one that must come again."""
        match name:
            case "MESSAGE_CREATE":
                await self._message(convert(data, Message), bot_id, edit=False)
            case "MESSAGE_UPDATE" if isinstance(data, dict) and data.get("edited_timestamp"):  # no mere link preview
                await self._message(convert(data, Message), bot_id, edit=True)
            case "MESSAGE_DELETE" | "MESSAGE_DELETE_BULK":
                await self._deletion(convert(data, Deletion))
            case "INTERACTION_CREATE":
                await self._press(convert(data, Interaction), bot_id)
            case "THREAD_CREATE" | "THREAD_UPDATE":
                self._note(convert(data, Channel))
            case "GUILD_ROLE_CREATE" | "GUILD_ROLE_UPDATE":
                self._roles.forget(str(convert(data, dict[str, Any]).get("guild_id")))
            case _:
                self.directory.note(name, data)

    async def _message(self, message: Message, bot_id: str, *, edit: bool) -> None:
        if message.type not in SPOKEN or message.author.id == bot_id:
            return
        if message.channel_type not in (None, *THREADS):
            self._parents.put(message.channel_id, "")
        sender = sender_of(message.author, message.member, webhook=bool(message.webhook_id))
        if not (blank := await self._blank(message.guild_id, message.channel_id, sender, bot_id)):
            return
        self._heard.put(message.id, blank)
        roles = await self._roles_of(message.guild_id) if message.guild_id and "<@&" in message.content else {}
        when = message.edited_timestamp if edit else message.timestamp
        event = replace(
            blank, message_id=message.id, segments=read_segments(message, roles), time=when and when.timestamp()
        )
        if edit:
            event = replace(event, kind="edit", message_id=f"edit:{message.id}:{event.time}", target_id=message.id)
        if event.segments:  # without the intent, most come empty
            await self.link.receive(event)

    async def _deletion(self, deletion: Deletion) -> None:
        for target in filter(None, (deletion.id, *deletion.ids)):
            if blank := self._heard.get(target):
                recall = replace(blank, id=new_id(), kind="recall", message_id=f"recall:{target}", target_id=target)
                await self.link.receive(recall)

    async def _press(self, press: Interaction, bot_id: str) -> None:
        user = press.member.user if press.member else press.user
        if press.type != COMPONENT or not user or not press.data:
            return
        if blank := await self._blank(press.guild_id, press.channel_id, sender_of(user, press.member), bot_id):
            said = (Text(press.data.custom_id),)
            await self.link.receive(replace(blank, message_id=f"press:{press.id}", segments=said, standalone=True))
            self.nursery.start_soon(self._acknowledge, press)

    async def _acknowledge(self, press: Interaction) -> None:
        with trio.move_on_after(PRESS_SECONDS), suppress(CallFailed):
            await self.link.flush()
            await self.api.acknowledge(press.id, press.token)

    async def _blank(self, server: str | None, channel: str, sender: Sender, bot_id: str) -> Inbound | None:
        """An event with its chat and its sender. None if it is not to be heard."""
        parent = await self._parent(channel) if server else ""
        if parent is None:
            return None
        chat = (parent or channel) if server else f"user:{sender.id}"
        if not self.allowed.admit(chat, chat if server else "", sender.id, self.log, within=(channel, server)):
            return None
        return Inbound(
            chat_id=chat,
            thread=channel if parent else "",
            private=not server,
            message_id="",
            sender=sender,
            bot_id=bot_id,
            bot_name=await self.directory.own_name(server, bot_id),
            chat_title=self.directory.known_title(chat),
        )

    async def _parent(self, channel: str) -> str | None:
        """A message does not name its thread's channel, and a resumed session is not told again."""
        if (known := self._parents.get(channel)) is not None:
            return known
        try:
            return self._note(await self.api.get(Channel, "GET /channels/{}", channel))
        except CallFailed as failed:
            details = {"channel": channel, "error": failed}
            if failed.receipt.status == "rejected":
                self.log.warning("skipped a message whose channel is gone", extra=details)
                return None
            if self._failures.put(channel, (self._failures.get(channel) or 0) + 1) < LOOKUPS:
                raise Disconnected(f"cannot look up a channel: {failed}", failed.receipt.retry_after) from None
            self.log.warning("could not look up what may be a thread, and took it as a chat of its own", extra=details)
            return ""

    def _note(self, channel: Channel) -> str:
        """The parent of any other channel is a category."""
        return self._parents.put(channel.id, (channel.parent_id or "") if channel.type in THREADS else "")

    async def _roles_of(self, server: str) -> dict[str, Role]:
        if (known := self._roles.get(server)) is not None:
            return known
        try:
            roles = await self.api.get(list[Role], "GET /guilds/{}/roles", server)
        except CallFailed as failed:
            self.log.warning("could not look up a server's roles", extra={"server": server, "error": failed})
            return {}
        return self._roles.put(server, {role.id: role for role in roles})
