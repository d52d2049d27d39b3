"""The stored decisions, as `hubbub why` shows them to the operator."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import replace

from hubbub.kernel import Agent
from hubbub.plugins.conversation.reply_policy import phrases
from hubbub.plugins.conversation.reply_policy.why import LOOK_BACK, Inquiry, explain
from hubbub.schemas import OPERATOR, Chat, Fate, Inbox, Initiative, InputError, Language, Message, Verdict

WIDTH = 100


def excerpt(text: str) -> str:
    """People's text as one short line, which cannot steer a terminal."""
    line = " ".join(text[: WIDTH * 2].split())
    line = line if line.isprintable() else "".join(c if c.isprintable() else "\ufffd" for c in line)
    return line if len(line) <= WIDTH else f"{line[: WIDTH - 1]}…"


class Row(Struct, frozen=True, kw_only=True):
    id: str
    chat: str
    thread: str
    time: str | None = None
    sender: str | None = None
    text: str | None = None
    status: str
    reason: str
    verdict: Verdict | None
    turn_id: str
    explanation: str

    def __str__(self) -> str:
        said = self.sender and excerpt(f"{self.sender}: {self.text}")
        heading = "  ".join(filter(None, [self.time, excerpt(self.chat), excerpt(self.id), said]))
        return f"{heading}\n  {self.explanation}" + f" Turn {self.turn_id}." * bool(self.turn_id)


@dataclass(frozen=True)
class Report:
    inbox: Inbox
    agent: Agent
    inquiry: Inquiry
    chats: Sequence[Chat]

    @classmethod
    async def on(cls, inquiry: Inquiry, chat: str | None) -> Self:
        inbox, agent = inquiry.inbox, inquiry.agent
        chats = [one for one in await inbox.chats() if one.adapter in (*agent.plugins, "console")]
        if chat and not (chats := [one for one in chats if chat in (one.scope.id, one.id)]):
            raise InputError(f"nothing was said in the chat {chat}. `hubbub why` shows the newest messages' chats.")
        return cls(inbox, agent, inquiry, chats)

    async def newest(self, count: int) -> list[Row]:
        newest: list[Message] = []
        for chat in self.chats:
            said = await self._said(chat, None, count)
            while said and len(people := [m for m in said if not m.agent]) < count:
                if not (older := await self._said(chat, said[0].position, count)):
                    break
                said = [*older, *said]
            newest = heapq.nlargest(count, [*newest, *(people if said else ())], key=lambda m: m.position)
        rows = [(m.received, self._row(m.chat, m.id, m, await self._fate(m.chat, m.id))) for m in reversed(newest)]
        for chat in self.chats:
            for attempt in (await self.inquiry.attempts(chat, self.agent.id))[-count:]:
                place = next((n for n, (time, _) in enumerate(rows) if time > attempt.time), len(rows))
                rows.insert(place, (attempt.time, await self._attempt_row(chat, attempt)))
        return [row for _, row in rows[-count:]]

    async def of(self, message_id: str) -> list[Row]:
        """Ids are a platform's own, so several chats may have this one."""
        rows = {}
        for chat in self.chats:
            if attempt := next((one for one in await self.inquiry.attempts(chat) if one.id == message_id), None):
                return [await self._attempt_row(chat, attempt)]
            message = next((m for m in await self._said(chat, None, LOOK_BACK) if m.id == message_id), None)
            fate = await self._fate(chat, message_id)
            if (message and not message.agent) or (fate and chat.scope not in rows):
                rows[chat.scope] = self._row(chat, message_id, message, fate)
        if not rows:
            raise InputError(f"there is no decision on a message {message_id}. `hubbub why` shows the newest ones.")
        return list(rows.values())

    async def _said(self, chat: Chat, before: int | None, count: int) -> Sequence[Message]:
        return await self.inbox.recent(chat, OPERATOR, before, max(count * 2, 20))

    async def _fate(self, chat: Chat, message_id: str) -> Fate | None:
        return await self.inbox.fate(self.agent.id, chat, message_id)

    async def _attempt_row(self, chat: Chat, attempt: Initiative) -> Row:
        row = self._row(chat, attempt.id, None, await self.inquiry.fate_of(chat, attempt))
        return replace(row, time=self._local(attempt.time))

    def _local(self, time: float) -> str:
        return datetime.fromtimestamp(time, ZoneInfo(self.agent.timezone)).isoformat(timespec="seconds")

    def _row(self, chat: Chat, message_id: str, message: Message | None, fate: Fate | None) -> Row:
        language: Language = "en" if self.agent.language == "auto" else self.agent.language
        return Row(
            id=message_id,
            chat=chat.scope.id,
            thread=message.chat.thread if message else "",
            time=self._local(message.received) if message else None,
            sender=message.user if message else None,
            text=message.text if message else None,
            status=fate.status if fate else "pending",
            reason=fate.reason if fate else "",
            verdict=fate.verdict if fate else None,
            turn_id=fate.turn_id if fate else "",
            explanation=explain(fate, language) if fate else phrases.UNDER_WAY.to(language),
        )
