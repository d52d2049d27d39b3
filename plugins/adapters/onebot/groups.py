"""A turn's own QQ group, which is all that the tools can reach."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hubbub.plugins.adapters.onebot.adapter import CallFailed, OneBot
from hubbub.plugins.adapters.onebot.frames import number
from hubbub.schemas import Chat, Inbox, Message, Quote, ToolError, Turn, safe_name

LOOK_BACK = 500
MAX_SHOWN_TEXT = 100


@dataclass(frozen=True)
class Groups:
    adapters: Sequence[OneBot]
    inbox: Inbox

    def holds(self, chat: Chat) -> bool:
        return chat.id.startswith("group:") and any(adapter.id == chat.adapter for adapter in self.adapters)

    def id_of(self, turn: Turn) -> int:
        if not self.holds(turn.chat):
            raise ToolError("This works only in a QQ group.")
        return int(turn.chat.id.removeprefix("group:"))

    async def call(self, turn: Turn, action: str, **params: Any) -> Any:
        self.id_of(turn)
        try:
            return await next(each for each in self.adapters if each.id == turn.chat.adapter).call(action, **params)
        except CallFailed as error:
            raise ToolError(str(error)) from None

    def member(self, turn: Turn, user_id: str) -> int:
        """Someone to act on."""
        if not (user := number(user_id)).isdigit():
            raise ToolError("Give the member's QQ number. qq_members finds it by name.")
        if user == turn.messages[-1].bot_id:
            raise ToolError("That is your own account.")
        return int(user)

    async def message(self, turn: Turn, user_id: str | None) -> Message:
        """A user's last before the turn, or else the quoted one. Not from QQ, where Lagrange would name no group."""
        quoted = {s.message_id for message in turn.messages for s in message.segments if isinstance(s, Quote)}
        for message in await self._earlier(turn):
            if number(message.id) and (message.sender.id == number(user_id) != "" if user_id else message.id in quoted):
                return message
        raise ToolError("There is no such recent message in this group. Ask for it to be quoted.")

    async def member_target(self, turn: Turn, user_id: str) -> str:
        """With the name last seen before the turn, so that a new one does not void an approval."""
        group, user = self.id_of(turn), str(self.member(turn, user_id))
        name = next((message.sender.name for message in await self._earlier(turn) if message.sender.id == user), "")
        return f"group:{group}/user:{user}/{safe_name(name)}"

    async def message_target(self, turn: Turn, user_id: str | None) -> str:
        group, message = self.id_of(turn), await self.message(turn, user_id)
        user, name = message.sender.id or turn.messages[-1].bot_id, safe_name(message.sender.name)
        return f"group:{group}/user:{user}/{name}/message:{message.id}/{message.text[:MAX_SHOWN_TEXT]}"

    async def _earlier(self, turn: Turn) -> Sequence[Message]:
        """The newest first."""
        return (await self.inbox.recent(turn.chat, turn.audience, turn.messages[0].position, LOOK_BACK))[::-1]
