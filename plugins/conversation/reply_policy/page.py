"""The dashboard's page of chats, with why each message got a reply or none."""

from collections.abc import Sequence
from dataclasses import dataclass

from hubbub.kernel import Agent
from hubbub.plugins.common.operating import Reasons
from hubbub.plugins.common.paging import (
    BACK,
    CHAT,
    GONE,
    ROWS,
    TEXT,
    TIME,
    WHO,
    badge,
    key_in,
    search_form,
    short,
    written,
)
from hubbub.plugins.conversation.reply_policy import phrases
from hubbub.plugins.conversation.reply_policy.why import explain
from hubbub.schemas import OPERATOR, Chat, Fate, Inbox, InputError, Mention, Message, Page, Phrase, Quote, Text
from hubbub.schemas import pages as ui

LONGEST = 2000


@dataclass(frozen=True)
class ChatsPage(Page, Reasons):
    name = "chats"
    title = Phrase("Chats", "聊天")
    section = "watch"
    refresh_seconds = 3

    agent: Agent
    inbox: Inbox

    def explain(self, fate: Fate) -> Phrase:
        return Phrase(explain(fate, "en"), explain(fate, "zh"))

    async def show(self, visit: ui.Visit) -> Sequence[ui.Widget]:
        return await self._chat(visit) if visit["chat"] else await self._chats(visit)

    async def _chats(self, visit: ui.Visit) -> Sequence[ui.Widget]:
        after = key_in(visit["after"]) if visit["after"] else None
        chats, rows = await self.inbox.chats(visit["q"].strip(), after=after, limit=ROWS + 1), []
        for chat in (chat for chat in chats[:ROWS] if chat.adapter in (*self.agent.plugins, "console")):
            last = next(reversed(await self.inbox.recent(chat, OPERATOR, None, 3)), None)
            kind = ui.Badge(Phrase("private", "私聊") if chat.private else Phrase("group", "群聊"))
            said: list[ui.Cell] = (
                [ui.When(last.received), f"{_who(last)}: {short(_shown(last), 100)}"] if last else ["", ""]
            )
            rows.append([(ui.Goto(_named(chat), {"chat": written(chat.key)}), kind), *said])
        return [
            search_form(visit, Phrase("A chat's id, as in onebot:group:123", "聊天编号，如 onebot:group:123")),
            ui.Listing(
                "",
                [CHAT, TIME, Phrase("Last message", "最近一条消息")],
                rows,
                Phrase("No chat yet. Say something in the playground.", "还没有聊天。去演练场说句话吧。"),
                {"after": written(chats[ROWS - 1].key)} if len(chats) > ROWS else None,
            ),
        ]

    async def _chat(self, visit: ui.Visit) -> Sequence[ui.Widget]:
        if len(key := key_in(visit["chat"])) != 3:
            raise InputError(GONE)
        chat = Chat(adapter=key[0], id=key[1], thread=key[2])
        said = await self.inbox.recent(chat, OPERATOR, visit.number("before") or None, ROWS)
        older = said and await self.inbox.recent(chat, OPERATOR, said[0].position, ROWS)
        rows: list[list[ui.Cell]] = [
            [ui.When(each.received), _who(each), _shown(each)[:LONGEST], await self._why(each)]
            for each in reversed(said)
        ]
        columns = [TIME, WHO, TEXT, Phrase("What came of it", "处理结果")]
        more = {"before": str(said[0].position)} if older else None
        return [ui.Toolbar([BACK]), ui.Listing(_named(chat), columns, rows, phrases.NO_MESSAGE, more)]

    async def _why(self, message: Message) -> ui.Cell:
        if message.agent:
            return ui.Badge(Phrase("agent", "智能体"), "good")
        if not (fate := await self.inbox.fate(self.agent.id, message.chat, message.id)):
            return phrases.UNDER_WAY
        trace = ui.Goto(Phrase("Trace", "追踪"), {"turn": fate.turn_id}, "traces")
        return [badge(fate.status), self.explain(fate), *[trace] * bool(fate.turn_id)]


def _named(chat: Chat) -> str:
    return f"{chat.scope.id} / {chat.thread}" if chat.thread else chat.scope.id


def _who(message: Message) -> str:
    return message.sender.name or message.sender.id


def _shown(message: Message) -> str:
    def one(segment: object) -> str:
        match segment:
            case Text(text):
                return text
            case Mention(user_id, name):
                return f"@{name or user_id} "
            case Quote():
                return "↩ "
        return f"[{type(segment).__name__.lower()}]"

    return "".join(map(one, message.segments))
