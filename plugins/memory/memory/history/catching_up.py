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

MAX_SETTLED = 30
PART_BYTES = 3000  # a small model overlooks things in more
INCOMPLETE = Phrase(
    "I could not read all of that period, so my answer may miss something.",
    "那段时间的消息我没能全部读完，回答可能有遗漏。",
)
_REST = Phrase("Said in the time that is asked about:", "所问的这段时间里的消息：")
_DECIDED = Phrase("What was decided or announced:", "定下的事和重要消息：")
_NONE = re.compile(r"\bnone\b|\[]|[无没]", re.IGNORECASE)
# A small model overlooks even these.
_SETTLED = re.compile(
    r"\b(?:decided|decision|settled|voted|confirmed|booked|cancell?ed|postponed|deadline|(?:we|all|have|it's) agreed)\b"
    r"|决定|[说敲商确就]定|定[了下好在为]|[商量说约]好了|投票|通过了|取消|改[到为成期]|截止",
    re.IGNORECASE,
)

_WHAT_WAS_SAID = re.compile(
    r"\b(?:what|which|anything|any)\b[^.?!]{0,40}\b(?:decid|agreed?\b|discuss|talk(?:ed|ing)? about|said\b"
    r"|settled|happen|going on|went on|announced|decisions|came up|news\b|new\b)"
    r"|\b(?:summar|recap|tl;?dr|digest|minutes of)"
    r"|总结|概括|回顾|汇总|(?:[聊说讲定谈]|讨论|决定|发生|商量)(?:好|下|过)?[了的]?[些点]?(?:什么|啥|哪些)"
    r"|(?:什么|啥|哪些)(?:决定|结论|安排|新消息|事)",
    re.IGNORECASE,
)
_AWAY = re.compile(
    r"\b(?:what(?:'d| did| have) i miss|did i miss|catch me up|fill me in|bring me up to (?:date|speed))"
    r"|\b(?:summari[sz]e|recap|sum up)\b.{0,12}\b(?:chat|conversation|discussion|thread)"
    r"|\bwhat (?:was|has been|did (?:we|they|you all)|have (?:we|they)) (?:decided?|agreed?|discuss(?:ed)?)\W*$"
    r"|错过了?(?:什么|啥)|爬楼|(?:总结|概括|回顾).{0,6}(?:聊天|群里|讨论|消息)"
    r"|(?:大家|你们|群里).{0,4}(?:聊|讨论|定)了?些?(?:什么|啥)",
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
        """All the lines if they are few, and else those that matter of each part. The chat is told of a gap."""
        parts = _parts(lines, min(self.room, max(PART_BYTES, sum(map(size, lines)) * 5 // 4 // self.max_parts)))
        settled = [*filter(_SETTLED.search, lines)][-MAX_SETTLED:]
        if len(parts) > 1:
            picks = [await self._picked(question, part) for part in parts[-self.max_parts :]]
            whole = whole and len(picks) == len(parts) and None not in picks
            lines = [line for pick in picks for line in pick or ()]
        if not whole:
            await self.turn.notify("catching up", INCOMPLETE, 0)
        rest = [line for line in lines if line not in settled]
        headed = ([await self.turn.phrase(head), *some] for head, some in ((_REST, rest), (_DECIDED, settled)) if some)
        return "\n".join([line async for group in headed for line in group])

    async def _picked(self, question: str, part: Sequence[str]) -> list[str] | None:
        """By number, so that no word is changed or made up."""
        numbered = "\n".join(f"{number}. {clipped(line, self.room)}" for number, line in enumerate(part, 1))
        blocks, most = [Block("messages", numbered), Block("question", question[:500])], max(len(part) // 4, 4)
        try:
            answer = await ask(self.inference, "summary", _template(), blocks, 20 + 3 * most, turn=self.turn)
        except ModelError:
            return None
        numbers = {*map(int, re.findall(r"(?<![\d:])\d{1,4}(?![\d:])", answer)[:most])}
        if not numbers and not _NONE.search(answer):
            return None
        return [line for number, line in enumerate(part, 1) if number in numbers]


def _parts(lines: Sequence[str], room: int) -> list[list[str]]:
    parts, free = list[list[str]](), 0
    for line in lines:
        if size(line) > free:
            parts.append([])
            free = room
        parts[-1].append(line)
        free -= size(line)
    return parts


@cache
def _template() -> str:
    return (files(__package__) / "prompts" / "picks.md").read_text("utf-8").strip()
