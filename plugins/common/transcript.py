"""Messages as lines for a model: when, who and what. No name and no text can pass for another line."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from hubbub.plugins.common.numerals import WEEKDAYS
from hubbub.plugins.common.spans import DAY
from hubbub.schemas import (
    Button,
    Context,
    Language,
    Mention,
    Message,
    Phrase,
    Quote,
    Segment,
    Text,
    Unknown,
    safe_name,
)

CHATTER_CHARACTERS = 300  # of one message that nobody points to

_LINE = Phrase('{when}{who} said{to} "{text}"', '{when}{who}{to}说："{text}"')
_TO = Phrase(" in reply to {name}", "回复{name}")
_TODAY = Phrase("At {time}, ", "{time}，")
_OTHER_DAY = Phrase("On {date} ({ago}) at {time}, ", "{date}（{ago}）{time}，")
_YESTERDAY, _DAYS_AGO = Phrase("yesterday", "昨天"), Phrase("{days} days ago", "{days}天前")
_YOU, _SOMEONE = Phrase("you", "你"), Phrase("someone", "某人")
_EVERYONE = Phrase("everyone", "全体成员")
_RESERVED = "you", "i", "me", "user", "system", "你", "我", "用户", "系统"
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905


class Transcript:
    """One turn's names and times. Whoever writes a part of its prompt with one gets the same."""

    def __init__(self, context: Context, bundle: Sequence[Message], agent: str, timezone: str) -> None:
        self.language, self._agent, self._zone = context.language, agent, ZoneInfo(timezone)
        self.now = datetime.fromtimestamp(context.time or bundle[-1].received, self._zone)
        past = [message for exchange in context.history for message in exchange.messages]
        seen = [*filter(None, [context.opening]), *context.quoted, *past, *context.chatter, *bundle]
        self._bot_id, self._bot_name = next((m.bot_id for m in reversed(seen) if m.bot_id), ""), context.bot_name
        self.you = _YOU.to(self.language)
        self._senders = {message.id: message for message in seen}
        named = {**context.names, **_mentioned(seen), **{m.sender.id: m.sender.name for m in seen if _has_name(m)}}
        self._taken = {*_RESERVED, _folded(safe_name(context.bot_name))}
        counts = Counter(_folded(safe_name(name)) for name in named.values())
        self._taken |= {name for name, count in counts.items() if count > 1}
        self.people: dict[str, str] = {}
        """Each one's name, by id."""
        for user_id, name in named.items():
            if user_id not in (self._bot_id, "all"):
                self.name(user_id, name)

    def name(self, user_id: str, name: str = "") -> str:
        """Namesakes each get the end of their id, in brackets, which no name can hold."""
        if user_id not in self.people:
            plain, known, mark = safe_name(name), self.people.values(), safe_name(user_id)
            if not plain:
                return f"{_SOMEONE.to(self.language)} ({mark})" if mark else _SOMEONE.to(self.language)
            choices = (f"{plain} ({mark[-length:]})" for length in range(2, len(mark) + 1))
            unique = next((choice for choice in choices if choice not in known), f"{plain} ({mark}, {len(known)})")
            self.people[user_id] = unique if _folded(plain) in self._taken else plain
            self._taken.add(_folded(plain))
        return self.people[user_id]

    def speaker(self, message: Message, language: Language | None = None) -> str:
        if message.agent and message.agent != self._agent:
            return f"{safe_name(message.agent)} (bot)"
        if message.agent or message.sender.id == self._bot_id != "":
            return _YOU.to(language or self.language)
        return self.name(message.sender.id, message.sender.name)

    def text(self, message: Message) -> str:
        return "".join(map(self._segment, message.segments)).strip()

    def line(self, message: Message, limit: int | None = None, language: Language | None = None) -> str:
        language = language or self.language
        quote = next((segment for segment in message.segments if isinstance(segment, Quote)), None)
        to = ""
        if quote and (quoted := self._senders.get(quote.message_id)):
            to = self.speaker(quoted, language)
        elif quote and quote.user_id:
            to = _YOU.to(language) if quote.user_id == self._bot_id else self.name(quote.user_id, quote.name)
        return self.said(time_of(message), self.speaker(message, language), self.text(message), limit, language, to)

    def said(
        self, time: float, who: str, text: str, limit: int | None = None, language: Language | None = None, to: str = ""
    ) -> str:
        language = language or self.language
        return _LINE.to(language).format(
            when=self.when(time, language),
            who=who,
            to=to and _TO.to(language).format(name=to),
            text=quotable(f"{text[:limit]}…" if limit and len(text) > limit else text),
        )

    def when(self, time: float, language: Language | None = None) -> str:
        """To start a sentence with. Empty if the time is not known."""
        if not time:
            return ""
        language, moment = language or self.language, datetime.fromtimestamp(time, self._zone)
        if (days := (self.now.date() - moment.date()).days) <= 0:
            return _TODAY.to(language).format(time=f"{moment:%H:%M}")
        ago = (_YESTERDAY if days == 1 else _DAYS_AGO).to(language).format(days=days)
        return _OTHER_DAY.to(language).format(date=date_of(moment, language), ago=ago, time=f"{moment:%H:%M}")

    def _segment(self, segment: Segment) -> str:
        match segment:
            case Text():
                return segment.text
            case Mention(user_id="all"):
                return f"@{_EVERYONE.to(self.language)} "
            case Mention() if segment.user_id == self._bot_id:
                return f"@{safe_name(self._bot_name) or self.you} "
            case Mention():
                return f"@{self.name(segment.user_id, segment.name)} "
            case Quote() | Button():
                return ""
            case Unknown():
                return f"({safe_name(segment.kind) or 'something'} that cannot be shown)"
            case _:
                return f"({' '.join(filter(None, [segment.kind, safe_name(segment.name)]))})"


def quotable(text: str) -> str:
    """On one line, and unable to close the quotation marks around it."""
    return "\\n".join(text.replace('"', '\\"').splitlines())


def time_of(message: Message) -> float:
    """An adapter may give a time that no calendar has, as in milliseconds."""
    return message.time if 0 < message.time < message.received + DAY else message.received


def date_of(moment: datetime, language: Language) -> str:
    if language == "zh":
        return f"{moment.year}年{moment.month}月{moment.day}日星期{'一二三四五六日'[moment.weekday()]}"
    return f"{WEEKDAYS[moment.weekday()].title()} {moment.day} {_MONTHS[moment.month - 1]} {moment.year}"


def _has_name(message: Message) -> bool:
    return bool(message.sender.name and not message.agent)


def _mentioned(messages: Iterable[Message]) -> dict[str, str]:
    return {s.user_id: s.name for m in messages for s in m.segments if isinstance(s, Mention | Quote) and s.name}


def _folded(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())
