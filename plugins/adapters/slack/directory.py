"""What an event does not say: people's names and roles, a channel's name, and how a thread began."""

import logging
import re
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

import trio
from msgspec.structs import replace

from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.calls import CallFailed
from hubbub.plugins.adapters.common.names import Names
from hubbub.plugins.adapters.common.recent import Recent
from hubbub.plugins.adapters.common.wording import worded
from hubbub.plugins.adapters.slack.api import Api
from hubbub.plugins.adapters.slack.config import USER_ID
from hubbub.plugins.adapters.slack.objects import Account, Conversation, Group, Identified, Message, User
from hubbub.plugins.adapters.slack.segments import read_segments
from hubbub.schemas import Lookup, Mention, Quote, Segment, Sender

T = TypeVar("T")

FRESH_SECONDS = 300  # events tell of changes sooner, but one may be missed
FAILED_SECONDS = 10
LOOKUP_SECONDS = 5
MAX_NAMED = 5  # mentions in one message. Each may cost a call


class _Lookups(Generic[T]):
    """One that fails gives None, never an older answer: a right that cannot be confirmed is not granted."""

    def __init__(self, what: str, look_up: Callable[[str], Awaitable[T]], most: int, log: logging.Logger) -> None:
        self.known: Recent[str, tuple[float, T | None]] = Recent(most)
        self._what, self._look_up, self._log = what, look_up, log
        self._logged = ""

    async def get(self, key: str = "") -> T | None:
        if (known := self.known.get(key)) and known[0] > trio.current_time():
            return known[1]
        value, keep, problem = None, FAILED_SECONDS, "no answer came in time"
        try:
            with trio.move_on_after(LOOKUP_SECONDS):
                value, keep, problem = await self._look_up(key), FRESH_SECONDS, ""
        except CallFailed as failed:
            keep, problem = FRESH_SECONDS if failed.receipt.status == "rejected" else FAILED_SECONDS, str(failed)
        if problem not in ("", self._logged):
            self._log.warning("could not look up %s: %s", self._what, problem)
        self._logged = problem
        self.known.put(key, (trio.current_time() + keep, value))
        return value


class Directory:
    def __init__(self, api: Api, link: Link, log: logging.Logger) -> None:
        self._api = api
        self._users = _Lookups("a member", self._user, 10_000, log)
        self._groups = _Lookups("user groups, which meanwhile give no role", self._memberships, 1, log)
        self._openings = _Lookups("a thread's first message", self._opening, 200, log)
        self._own = Names(link, "the bot's name", self._ask_name)  # by its id
        self._titles = Names(link, "a channel's name", self._ask_title)

    async def sender(self, user_id: str, account: Account) -> Sender:
        """A group is named by its id, since its handle can be given to another."""
        user, groups = await self._users.get(user_id), await self._groups.get() or {}
        roles = groups.get(user_id, [])
        if user and user.team_id == account.team_id:  # in a shared channel, an admin may be another workspace's
            roles = [*roles, *["admin"] * user.is_admin, *["owner"] * user.is_owner]
        is_bot = user_id == "USLACKBOT" or bool(user and user.is_bot)
        return Sender(id=user_id, name=_name(user), roles=tuple(roles), is_bot=is_bot)

    async def name(self, user_id: str) -> str:
        return _name(await self._users.get(user_id))

    async def own_name(self, account: Account) -> str:
        return await self._own.get(account.user_id) or account.user

    async def named(self, segments: list[Segment]) -> list[Segment]:
        ids = dict.fromkeys(s.user_id for s in segments if isinstance(s, Mention) and re.fullmatch(USER_ID, s.user_id))
        names = {user: await self.name(user) for user in [*ids][:MAX_NAMED]}
        return [replace(s, name=s.name or names.get(s.user_id, "")) if isinstance(s, Mention) else s for s in segments]

    async def quote(self, channel: str, ts: str) -> Quote | None:
        if not (found := await self._openings.get(f"{channel} {ts}")):
            return None
        name = app_name(found) or (await self.name(found.user) if found.user else "")
        return Quote(ts, found.user or found.bot_id or "", worded(await self.named(read_segments(found))), name)

    def known_title(self, channel: str) -> str:
        return self._titles.fresh(channel)

    async def title(self, asked: Lookup) -> str:
        return await self._titles.get(asked.chat_id)

    async def person(self, asked: Lookup, user_id: str) -> str:
        return await self.name(user_id) if re.fullmatch(USER_ID, user_id) else ""

    async def message(self, asked: Lookup, message_id: str) -> Quote | None:
        if not re.fullmatch(r"[0-9]+\.[0-9]+", message_id):
            return None
        if (channel := asked.chat_id).startswith("user:"):
            user = channel.removeprefix("user:")
            channel = (await self._api.get(Identified, "conversations.open", "channel", users=user)).id
        return await self.quote(channel, message_id)

    def message_changed(self, channel: str, ts: str) -> None:
        self._openings.known.forget(f"{channel} {ts}")

    def user_changed(self, user_id: str) -> None:
        self._own.expire(user_id)
        self._users.known.forget(user_id)

    def groups_changed(self) -> None:
        self._groups.known.forget("")

    async def _user(self, user_id: str) -> User:
        return await self._api.get(User, "users.info", "user", user=user_id)

    async def _ask_name(self, user_id: str) -> str:
        return _name(await self._user(user_id))

    async def _ask_title(self, channel: str) -> str:
        """The name of a group message is Slack's own, and shown to nobody."""
        found = await self._api.get(Conversation, "conversations.info", "channel", channel=channel)
        return f"#{found.name}" if found.name and not found.is_mpim else ""

    async def _memberships(self, _: str) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for group in await self._api.get(list[Group], "usergroups.list", "usergroups", include_users=True):
            for user in group.users:
                groups.setdefault(user, []).append(group.id)
        return groups

    async def _opening(self, key: str) -> Message | None:
        channel, ts = key.split()
        found = await self._api.get(list[Message], "conversations.replies", "messages", channel=channel, ts=ts, limit=1)
        return next((message for message in found if message.ts == ts), None)


def app_name(message: Message) -> str:
    """Empty for a person's message."""
    return (message.bot_id and (message.username or (message.bot_profile and message.bot_profile.name))) or ""


def _name(user: User | None) -> str:
    if not user:
        return ""
    return (user.profile and (user.profile.display_name or user.profile.real_name)) or user.name
