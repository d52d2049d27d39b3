"""What an event does not say: the bot's name, a group's title, people's names, and what is quoted."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.names import Names
from hubbub.plugins.adapters.common.wording import worded
from hubbub.plugins.adapters.onebot.account import Account
from hubbub.plugins.adapters.onebot.frames import Frame, number, table, text
from hubbub.plugins.adapters.onebot.inbound import name_in, read_content, read_sender
from hubbub.schemas import Inbound, Lookup, Mention, Quote

MAX_NAMED = 5  # mentions in one quoted message. Each may cost a call


class Directory:
    def __init__(self, link: Link, account: Account, call: Callable[..., Awaitable[Any]]) -> None:
        self._account, self._call = account, call
        self._nicknames = Names(link, "the bot's nickname", self._ask_nickname)  # by account
        self._members = Names(link, "a member's name", self._ask_member)  # by group and user
        self._titles = Names(link, "a group's title", self._ask_title)  # by group

    def connected(self) -> None:
        """It may have been renamed while it was away."""
        self._nicknames.expire(self._account.number)
        self._nicknames.request(self._account.number)

    def note(self, notice: Frame) -> None:
        """Of a renaming. These notices are NapCat's additions."""
        if notice.notice_type == "group_card":
            self._members.expire((number(notice.group_id), number(notice.user_id)))
        elif notice.sub_type == "group_name":
            self._titles.expire(number(notice.group_id))

    async def complete(self, events: Sequence[Inbound]) -> list[Inbound]:
        """With our name. The link waits for it, and not the reader, which has the answer to take."""
        us, groups = self._account.number, {event.chat_id: _group(event.chat_id) for event in events}
        members = [(group, us) for group in groups.values() if group]
        for member in members:
            self._members.request(member)
        nickname = await self._nicknames.get(us)
        await self._members.settle(members)
        return [
            replace(
                event,
                bot_name=self._members.last((groups[event.chat_id], us)) or nickname,
                chat_title=event.chat_title or self._titles.fresh(groups[event.chat_id]),
            )
            for event in events
        ]

    async def title(self, asked: Lookup) -> str:
        return await self._titles.get(group) if (group := _group(asked.chat_id)) else ""

    async def person(self, asked: Lookup, user_id: str) -> str:
        group, user = _group(asked.chat_id), number(user_id)
        return await self._members.get((group, user)) if group and user else ""

    async def message(self, asked: Lookup, message_id: str) -> Quote | None:
        if not number(message_id):
            return None
        found = msgspec.convert(table(await self._call("get_msg", message_id=int(message_id))), Frame)
        if self._chat_of(found) != asked.chat_id:  # ids are the account's, and a quote can name any
            return None
        group, segments = _group(asked.chat_id), read_content(found)
        unnamed = [s.user_id for s in segments if group and isinstance(s, Mention) and not s.name and number(s.user_id)]
        await self._members.settle((group, user) for user in unnamed[:MAX_NAMED])
        named = (
            replace(s, name=s.name or self._members.last((group, s.user_id))) if isinstance(s, Mention) else s
            for s in segments
        )
        author = read_sender(found, group)
        return Quote(message_id, author.id, worded(named), author.name)

    def _chat_of(self, found: Frame) -> str:
        """It matches no chat if the program does not say where the message was."""
        if found.message_type == "group":
            return f"group:{number(found.group_id)}"
        author = read_sender(found, "").id
        peer = number(found.target_id) if author == self._account.number else author
        return f"private:{peer}" if found.message_type == "private" else ""

    async def _ask_nickname(self, _: str) -> str:
        return text(table(await self._call("get_login_info")).get("nickname"))

    async def _ask_member(self, member: tuple[str, str]) -> str:
        group, user = map(int, member)
        return name_in(table(await self._call("get_group_member_info", group_id=group, user_id=user)))

    async def _ask_title(self, group: str) -> str:
        return text(table(await self._call("get_group_info", group_id=int(group))).get("group_name"))


def _group(chat_id: str) -> str:
    return number(chat_id.removeprefix("group:")) if chat_id.startswith("group:") else ""
