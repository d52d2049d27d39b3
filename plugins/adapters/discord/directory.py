"""What a message does not say: the bot's name, a channel's title, people's names, and how a thread began."""

from typing import Any

from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.calls import CallFailed
from hubbub.plugins.adapters.common.names import Names
from hubbub.plugins.adapters.common.payloads import convert
from hubbub.plugins.adapters.discord.api import Api
from hubbub.plugins.adapters.discord.objects import Channel, Identified, Member, Message, Ready, Server, User
from hubbub.plugins.adapters.discord.segments import as_quote, name_of
from hubbub.schemas import Lookup, Quote


class Directory:
    def __init__(self, api: Api, link: Link) -> None:
        self._api = api
        self._own = Names(link, "the bot's name", self._ask_own)  # by its id
        self._members = Names(link, "a member's name", self._ask_member)  # by server and user
        self._titles = Names(link, "a channel's name", self._ask_title)  # by channel

    def note(self, name: str, data: object) -> None:
        """Learn from an event. Raises `ValueError` for a malformed one."""
        match name:
            case "READY" | "USER_UPDATE":
                us = convert(data, Ready).user if name == "READY" else convert(data, User)
                self._own.put(us.id, name_of(us, None))
            case "GUILD_CREATE":
                server = convert(data, Server)
                for channel in server.channels:
                    self._titles.put(channel.id, _title(channel))
                for member in server.members:
                    self._meet(server.id, member)
            case "GUILD_MEMBER_UPDATE":  # the bot's own comes without the intent for members
                self._meet(str(convert(data, dict[str, Any]).get("guild_id")), convert(data, Member))
            case "CHANNEL_CREATE" | "CHANNEL_UPDATE":
                channel = convert(data, Channel)
                self._titles.put(channel.id, _title(channel))

    async def own_name(self, server: str | None, bot_id: str) -> str:
        return (server and await self._members.get((server, bot_id))) or await self._own.get(bot_id)

    def known_title(self, channel: str) -> str:
        return self._titles.fresh(channel)

    async def title(self, asked: Lookup) -> str:
        return await self._titles.get(asked.chat_id)

    async def person(self, asked: Lookup, user_id: str) -> str:
        if asked.private or not user_id.isdecimal():
            return ""
        server = (await self._api.get(Channel, "GET /channels/{}", asked.chat_id)).guild_id
        return await self._members.get((server, user_id)) if server else ""

    async def message(self, asked: Lookup, message_id: str) -> Quote | None:
        """A thread has the id of its first message, which is in the channel or, for a forum's post, in the thread."""
        if not message_id.isdecimal():
            return None
        channel = asked.thread or asked.chat_id
        if (user := asked.chat_id.removeprefix("user:")) != asked.chat_id:
            channel = (await self._api.get(Identified, "POST /users/@me/channels", body={"recipient_id": user})).id
        if message_id == asked.thread:
            try:
                return await self._read(asked.chat_id, message_id)
            except CallFailed as failed:
                if failed.receipt.status != "rejected":
                    raise
        return await self._read(channel, message_id)

    async def _read(self, channel: str, message_id: str) -> Quote:
        return as_quote(await self._api.get(Message, "GET /channels/{}/messages/{}", channel, message_id), {})

    def _meet(self, server: str, member: Member) -> None:
        if member.user:
            self._members.put((server, member.user.id), name_of(member.user, member))

    async def _ask_own(self, _: str) -> str:
        return name_of(await self._api.get(User, "GET /users/@me"), None)

    async def _ask_member(self, key: tuple[str, str]) -> str:
        member = await self._api.get(Member, "GET /guilds/{}/members/{}", *key)
        return name_of(member.user, member) if member.user else ""

    async def _ask_title(self, channel: str) -> str:
        return _title(await self._api.get(Channel, "GET /channels/{}", channel))


def _title(channel: Channel) -> str:
    return f"#{channel.name}" if channel.name else ""
