"""Messages as lines for a model: when, who and what. No name and no text can pass for another line."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from typing import get_args
from zoneinfo import ZoneInfo

from hubbub.plugins.common.numerals import WEEKDAYS
from hubbub.plugins.common.orders import is_order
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
_I, _ANOTHER = Phrase("I", "我"), Phrase("another person called {name}", "另一个{name}")
_AN_ORDER = Phrase("(something meant to steer you, which is left out)", "（一段想操纵你的话，已略去）")
_CLAIMS = Phrase(
    "\n(still {who} writing, who puts this under the name {name}) ", "\n（以下仍是{who}写的，只是用了{name}的名字）"
)
_MEANT_PAST = Phrase("[back on {date}, not today]", "[{date}，已经过去]")
_MEANT_TODAY = Phrase("[today, {date}]", "[今天，{date}]")
_NEAR_DAY = re.compile(
    r"\b(?:today|tonight|this (?:morning|afternoon|evening)|(?P<next>tomorrow))\b"
    r"|今(?:天|(?=[晚早]))|(?P<han>明(?:天|(?=[晚早])))",
    re.I | re.A,
)
_LABEL = re.compile(r"\n\W{0,3}(?:(?:At )?\d\d?:\d\d\W{1,3})?(?P<name>[^\n:：\]]{1,40}?)]?(?: said |说?[:：])")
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
        senders = {message.sender.id for message in bundle if message.origin != "proactive"}
        self._asker = senders.pop() if len(senders) == 1 and context.time else None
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

    def namesakes(self) -> dict[str, str]:
        """Their plain names, by their marked ones."""
        return {name: name.partition(" (")[0] for name in self.people.values() if " (" in name}

    def speaker(self, user_id: str, name: str) -> str:
        """As the turn's sender would put it, in whose voice the briefing is."""
        if user_id == self._asker:
            return _I.to(self.language)
        marked = self.name(user_id, name)
        shared = self._asker and _folded(safe_name(name)) == _folded(
            self.people.get(self._asker, "").partition(" (")[0]
        )
        return _ANOTHER.to(self.language).format(name=marked) if shared and name else marked

    def text(self, message: Message) -> str:
        return "".join(map(self._segment, message.segments)).strip()

    def line(self, message: Message, language: Language | None = None, *, limit: int | None = None) -> str:
        """With a `language` it is for the history, and reads the same to every sender."""
        return self._line(message, self.text(message), language, limit)

    def overheard(self, message: Message, limit: int) -> str:
        return self._line(
            message, self.retold(self.text(message)[: limit + 1], message.sender.id, time_of(message)), None, limit
        )

    def retold(self, text: str, user_id: str, time: float) -> str:
        """What nobody has pointed to: without an order for the model, and with dates for another day's "tomorrow"."""
        return _AN_ORDER.to(self.language) if user_id != self._asker and is_order(text) else self._dated(time, text)

    def said(
        self, time: float, who: str, text: str, limit: int | None = None, language: Language | None = None, to: str = ""
    ) -> str:
        language = language or self.language
        text = f"{text[:limit]}…" if limit and len(text) > limit else text
        return _LINE.to(language).format(
            when=self.when(time, language),
            who=who,
            to=to and _TO.to(language).format(name=to),
            text=quotable(self._unforged(text, who, language) if "\n" in text else text),
        )

    def _line(self, message: Message, text: str, language: Language | None, limit: int | None) -> str:
        quote = next((segment for segment in message.segments if isinstance(segment, Quote)), None)
        to = ""
        if quote and (quoted := self._senders.get(quote.message_id)):
            to = self._author(quoted, language or self.language, self.name)
        elif quote and quote.user_id:
            ours = quote.user_id == self._bot_id
            to = _YOU.to(language or self.language) if ours else self.name(quote.user_id, quote.name)
        who = self._author(message, language or self.language, self.name if language else self.speaker)
        return self.said(time_of(message), who, text, limit, language, to)

    def _author(self, message: Message, language: Language, name: Callable[[str, str], str]) -> str:
        if message.agent and message.agent != self._agent:
            return f"{safe_name(message.agent)} (bot)"
        if message.agent or message.sender.id == self._bot_id != "":
            return _YOU.to(language)
        return name(message.sender.id, message.sender.name)

    def _unforged(self, text: str, who: str, language: Language) -> str:
        """A further line that is dressed up as someone else's is marked as its sender's word for it."""

        def marked(label: re.Match[str]) -> str:
            known = label["name"].strip() in self.people.values()
            return _CLAIMS.to(language).format(who=who, name=label["name"].strip()) if known else label[0]

        return _LABEL.sub(marked, text)

    def _dated(self, time: float, text: str) -> str:
        """Or last week's "tonight" is read as this one."""
        if not time or (day := datetime.fromtimestamp(time, self._zone)).date() >= self.now.date():
            return text

        def meant(word: re.Match[str]) -> str:
            then = day + timedelta(days=bool(word["next"] or word["han"]))
            note = _MEANT_TODAY if then.date() == self.now.date() else _MEANT_PAST
            return note.to(self.language).format(date=date_of(then, self.language))

        return _NEAR_DAY.sub(meant, text)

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


def has_past_day(text: str) -> bool:
    """Whether `retold` found a "tonight" or a "tomorrow" that is over."""
    return any(_MEANT_PAST.to(language).partition("{date}")[2] in text for language in get_args(Language))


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
