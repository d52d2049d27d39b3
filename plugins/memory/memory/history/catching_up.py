"""Questions about a whole period, such as "what was decided today?", and the reading of it in parts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from importlib.resources import files

from hubbub.plugins.memory.common.asking import ask
from hubbub.plugins.memory.memory.background.asking import clipped, size
from hubbub.plugins.memory.memory.history.periods import Period, period_in
from hubbub.schemas import Block, Inference, ModelError, Phrase, Turn

NOTE_TOKENS = 250
PART_BYTES = 3000  # a small model overlooks things in more
INCOMPLETE = Phrase(
    "I could not read all of that period, so my answer may miss something.",
    "那段时间的消息我没能全部读完，回答可能有遗漏。",
)
_NOTES = "Your notes on each part of that period:"

_WHAT_WAS_SAID = re.compile(
    r"\b(?:what|which|anything|any)\b[^.?!]{0,40}\b(?:decid|agreed?\b|discuss|talk(?:ed|ing)? about|said\b|settled|happen"
    r"|going on|went on|announced|decisions|came up|news\b|new\b)|\b(?:summar|recap|tl;?dr|digest|minutes of)"
    r"|总结|概括|回顾|汇总|(?:[聊说讲定谈]|讨论|决定|发生|商量)(?:好|下|过)?[了的]?[些点]?(?:什么|啥|哪些)|(?:什么|啥|哪些)(?:决定|结论|安排|新消息|事)",
    re.IGNORECASE,
)
_AWAY = re.compile(
    r"\b(?:what(?:'d| did| have) i miss|did i miss|catch me up|fill me in|bring me up to (?:date|speed))"
    r"|\b(?:summari[sz]e|recap|sum up)\b.{0,12}\b(?:chat|conversation|discussion|thread)"
    r"|\bwhat (?:was|has been|did (?:we|they|you all)|have (?:we|they)) (?:decided?|agreed?|discuss(?:ed)?)\W*$"
    r"|错过了?(?:什么|啥)|爬楼|(?:总结|概括|回顾).{0,6}(?:聊天|群里|讨论|消息)|(?:大家|你们|群里).{0,4}(?:聊|讨论|定)了?些?(?:什么|啥)",
    re.IGNORECASE,
)


def period_asked(question: str, now: datetime) -> Period | None:
    """If it asks what went on. With no time named, that is the last day."""
    away = _AWAY.search(question)
    if not away and not _WHAT_WAS_SAID.search(question):
        return None
    period, _ = period_in(question, now)
    if period and (away or period.kind != "doubtful"):
        return period
    return Period((now - timedelta(days=1)).timestamp(), now.timestamp() + 1, "relative") if away else None


@dataclass(frozen=True)
class Reader:
    turn: Turn
    inference: Inference
    room: int
    """Of one request, in bytes."""
    max_parts: int

    async def read(self, question: str, lines: Sequence[str], *, whole: bool) -> str:
        """The lines themselves if they are few, and else the model's notes on each part. The chat is told of a gap."""
        parts = _parts(lines, min(self.room, PART_BYTES))
        if len(parts) > self.max_parts:
            parts = _parts(lines, self.room)
        if len(parts) <= 1:
            text = "\n".join(lines)
        else:
            notes = [await self._notes(question, part) for part in parts[-self.max_parts :]]
            whole = whole and len(notes) == len(parts) and None not in notes
            text = "\n".join([_NOTES, *filter(None, notes)])
        if not whole:
            await self.turn.notify("catching up", INCOMPLETE, 0)
        return text

    async def _notes(self, question: str, part: Sequence[str]) -> str | None:
        blocks = [Block("messages", "\n".join(part)), Block("question", question[:500])]
        try:
            return (await ask(self.inference, "summary", _template(), blocks, NOTE_TOKENS, turn=self.turn)).strip()
        except ModelError:
            return None


def _parts(lines: Sequence[str], room: int) -> list[list[str]]:
    parts, free = list[list[str]](), 0
    for line in (clipped(line, room) for line in lines):
        if size(line) > free:
            parts.append([])
            free = room
        parts[-1].append(line)
        free -= size(line)
    return parts


@cache
def _template() -> str:
    return (files(__package__) / "prompts" / "notes.md").read_text("utf-8").strip()
