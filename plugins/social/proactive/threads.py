"""Open threads: a question that nobody answered, and a plan whose time has come."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from hubbub.plugins.common.spans import DAY, HOUR
from hubbub.schemas import Mention, Message, Quote

QUESTION_SECONDS = 600  # people get the first chance
SAMPLE = 500

_QUESTION = re.compile(
    r"\w.{3,}[?？]\W*$|\w{2,}吗\W*$|有没有人|有人知道|\b(?:does |can )?any(?:one|body) (?:know|help)", re.I
)
_PLANS = (
    (re.compile(r"\btonight\b|\bthis (?:afternoon|evening)\b|\blater today\b|今晚|今天(?:下午|晚上)", re.I), 12 * HOUR),
    (re.compile(r"\btomorrow\b|明[天早晚]", re.I), 24 * HOUR),
    (re.compile(r"\bday after tomorrow\b|后天", re.I), 48 * HOUR),
)
_FAREWELL = re.compile(
    r"\b(?:see (?:you|ya|u)|talk|until)(?: \w+)? (?:tomorrow|tonight)|(?:明天|今晚|后天)(?:见|再聊)", re.I
)


@dataclass(frozen=True)
class Thread:
    kind: Literal["question", "plan"]
    ripe_at: float


def open_threads(said: Sequence[Message], talk: Sequence[Message], now: float, since: float) -> list[Thread]:
    """Those that ripened after `since`, the last attempt, and within a day. `talk` is people's part of `said`."""
    return [thread for thread in _threads(said, talk) if max(since, now - DAY) < thread.ripe_at <= now]


def _threads(said: Sequence[Message], talk: Sequence[Message]) -> Iterator[Thread]:
    for message in talk:
        text = " ".join(message.text[:SAMPLE].split())
        for_someone = any(isinstance(s, Mention | Quote) and s.user_id != message.bot_id for s in message.segments)
        replies = (
            other for other in said if other.position > message.position and other.sender.id != message.sender.id
        )
        if _QUESTION.search(text):
            if not for_someone and not any(not other.notice for other in replies):
                yield Thread("question", message.received + QUESTION_SECONDS)
        elif (waits := [wait for cue, wait in _PLANS if cue.search(text)]) and not _FAREWELL.search(text):
            yield Thread("plan", message.received + max(waits))
