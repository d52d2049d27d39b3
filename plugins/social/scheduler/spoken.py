"""A time to come, as people say it in English and Chinese: "in 2 hours", "Friday at 9am", "今晚七点半"."""

import re
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from hubbub.plugins.common.numerals import MONTHS, NUMBERS, TENS, WEEKDAYS, day_of_week, month_in, number_in

_HAN = "[一二两三四五六七八九十]{1,3}"
_WORDED = rf"(?:{'|'.join(TENS)})(?:[- ](?:{'|'.join(NUMBERS[:9])}))?|{'|'.join(NUMBERS[::-1])}"
COUNT = rf"\d{{1,4}}(?:\.\d+)?|{_WORDED}|an?|{_HAN}"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SECONDS |= {"秒": 1, "分": 60, "刻": 900, "小": 3600, "钟": 3600, "天": 86_400, "周": 604_800, "星": 604_800}
_UNIT = (
    r"(?:(?<![a-z])[smh]|sec(?:ond)?s?|min(?:ute)?s?|h(?:ou)?rs?|days?|weeks?)\b|秒钟?|分钟?|刻钟|小时|钟头|天|周|星期"
)
_AMOUNT = re.compile(
    rf"(?:(?P<half>half an? |半个?)|(?P<count>{COUNT}) ?个?(?P<more>半| and a half )?)"
    rf"(?P<unit>{_UNIT})(?P<rest> and a half)?",
    re.I | re.A,
)
_AMOUNTS = "(?:{}(?:,? and |,? )?){{1,3}}".format(re.sub(r"\?P<\w+>", "?:", _AMOUNT.pattern))
_DELAY = re.compile(
    rf"\b(?:in|after) {_AMOUNTS}|(?<![\d.]){_AMOUNTS}(?:from now|later|[之以]?后)|过{_AMOUNTS}", re.I | re.A
)
_MONTH = "|".join(MONTHS.split())
_DAY = re.compile(
    rf"\b(?P<near>today|tonight|(?:the )?day after tomorrow|tomorrow)\b"
    r"|(?<![然之以最说])(?P<han>大后|[今明后])(?:[天日]|(?=[早晚]))"
    rf"|\b(?:on |this |(?P<next>next ))?(?P<weekday>{'|'.join(WEEKDAYS)})\b"
    r"|(?:(?P<ahead>下下?)个?|[这本]个?)?(?:周|星期|礼拜)(?P<han_weekday>[一二三四五六日天])"
    rf"|\b(?:on )?(?:the )?(?P<day>\d\d?)(?:st|nd|rd|th)? (?:of )?(?P<month>{_MONTH})\b"
    rf"|\b(?:on )?(?P<month_first>{_MONTH}) (?P<day_last>\d\d?)(?:st|nd|rd|th)?\b(?![:.]\d)"
    rf"|(?P<han_month>\d\d?|{_HAN})月(?P<han_day>\d\d?|{_HAN})[日号]|(?:\bon )?(?P<iso>\d{{4}}-\d\d-\d\d)",
    re.I | re.A,
)
_PART = re.compile(
    r"\b(?:in the |this |at )?(?P<part>morning|afternoon|evening|night)\b"
    r"|(?P<han>凌晨|早上|早晨|上午|中午|下午|傍晚|晚上|夜里|(?<=\0)[早晚](?![点饭餐会些])上?)",
    re.I | re.A,
)
_CLOCK = re.compile(
    r"\b(?:at )?(?P<named>noon|midday|midnight)\b"
    r"|(?:\bat |(?<![\d:.]))(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d))? ?(?P<half>[ap])\.?m\b\.?"
    r"|(?:\bat |(?<![\d:.]))(?P<hour24>\d\d?):(?P<minute24>\d\d)(?![\d:])"
    rf"|\bat (?P<bare>\d\d?|{_WORDED})\b(?: o'?clock)?(?![:.]\d)"
    r"(?= ?(?:[\0,.!?;]|\Z)| (?:to|about|that|and|please|remind)\b)"  # and not "look at 3 files"
    r"|(?:(?<![一-鿿])|(?<=[在到于请你午上晨晚])|(?!一点(?![半钟整])))"  # nor 买一点水果
    rf"(?P<han_hour>\d\d?|{_HAN})[点时]"
    rf"(?:(?P<han_part>半|[一三]刻)|零?(?P<han_minute>\d\d?|{_HAN})分|(?P<han_bare>\d\d|[二三四五]?十五?)|钟|整)?",
    re.I | re.A,
)
# What is left of a time that the patterns above have read only in part.
_UNREAD = re.compile(
    rf"\b(?:(?!may\b)(?:{_MONTH})|(?:{'|'.join(WEEKDAYS)})s"
    r"|mon|tues?|wed|thu(?:rs?)?|fri|sat|sun|tmrw?|tomm?orr?ow|yesterday"
    r"|week(?:end)?s?|months?|years?|days|hours?|min(?:ute)?s?|half past|quarter|o'?clock|\d\d?(?:st|nd|rd|th))\b"
    rf"|\d[/-]\d|\bat (?:\d\d?|{_WORDED})\b[ .:-]?(?:[ap]\.?m\b|\d|{_WORDED}|in\b|on\b|or\b|ish\b|sharp\b)|\bat \d{{3}}"
    rf"|(?:\d|\b(?:{_WORDED}|last|next|after|past|till|or|not|around|by)\b|[一二两三四五六七八九十百零上差]),? ?\0"
    rf"|\b(?:\d\d?|{_WORDED}) to \0|\0,? ?(?:\d|(?:{_WORDED}|or)\b|[二两三四五六七八九十零差]|或)"
    r"|[\d一二两三四五六七八九十][号日月年]|[下本这]个?(?:周|星期|礼拜|月)|周末|月[初中底]|[明后]年|半夜|小时|分钟"
    r"|\bafter (?:breakfast|lunch|dinner|work|school|class)\b|[饭班课学]后|[０-９]|[第这那]\0",
    re.I | re.A,
)
_NEAR = {"today": 0, "tonight": 0, "tomorrow": 1, "今": 0, "明": 1, "后": 2, "大后": 3}
_HOURS = {
    "morning": 9,
    "afternoon": 15,
    "evening": 19,
    "night": 20,
    "凌晨": 5,
    "上午": 9,
    "中午": 12,
    "下午": 15,
    "傍晚": 18,
}
_HOURS |= dict.fromkeys(("早", "早上", "早晨"), 8) | dict.fromkeys(("晚", "晚上", "夜里"), 20)
USUAL_HOUR = 9  # of a day that is named with no time

GAP = "\0"
"""Stands in `rest` where words of the time were."""


class Spoken(NamedTuple):
    """The words of a time, by kind, and the text without them."""

    delay: re.Match[str] | None
    day: re.Match[str] | None
    part: re.Match[str] | None
    clock: re.Match[str] | None
    rest: str

    @property
    def words(self) -> str:
        return "".join(
            f"{found[0]} " if found[0].isascii() else found[0] for found in self[:4] if isinstance(found, re.Match)
        ).strip()

    @property
    def is_exact(self) -> bool:
        """Whether it has one reading. "At 7" has two, and may be of a day that was named before."""
        if not self.clock or not self.day or self.day["next"]:
            return bool(self.delay and not self.day and not self.part)
        return bool(self.part or self.clock["half"] or self.clock["named"] or int(self.clock["hour24"] or 0) > 12)

    def moment(self, now: datetime) -> datetime | None:
        """`now` has the speaker's time zone."""
        try:
            return _moment(now, self.delay, self.day, self.part, self.clock)
        except (ValueError, OverflowError):  # as for 31 February, or 25:00
            return None


def time_in(text: str) -> Spoken | None:
    """None unless the text names one time and no more, and all of it can be read."""
    found: list[re.Match[str] | None] = []
    rest = text
    for pattern in (_DELAY, _DAY, _PART, _CLOCK):
        if len(matches := [*pattern.finditer(rest)]) > 1:
            return None
        found.append(matches[0] if matches else None)
        rest = pattern.sub(GAP, rest)
    delay, day, part, clock = found
    return Spoken(delay, day, part, clock, rest) if any(found) and not _UNREAD.search(rest) else None


def speaks_of_time(text: str) -> bool:
    """Even of several, or in words that `time_in` cannot read."""
    return any(pattern.search(text) for pattern in (_DELAY, _DAY, _PART, _CLOCK, _UNREAD))


def _moment(now: datetime, *found: re.Match[str] | None) -> datetime | None:
    delay, day, part, clock = found
    seconds = sum(map(_seconds, _AMOUNT.finditer(delay[0]))) if delay else 0
    if delay and not (day or part or clock):
        return datetime.fromtimestamp(now.timestamp() + seconds, now.tzinfo)
    if delay and (day or seconds % 86_400):
        return None
    usual = _HOURS[(part["part"] or part["han"]).lower()] if part else None
    usual = usual or (_HOURS["night"] if day and (day["near"] or "").lower() == "tonight" else None)
    days = _days(day, now.date()) if day else [now.date() + timedelta(days=n, seconds=seconds) for n in (0, 1)]
    times = _times(clock, usual, today=days[0] == now.date()) if clock else [timedelta(hours=usual or USUAL_HOUR)]
    moments = [datetime.combine(each, time(), now.tzinfo) + offset for each in days for offset in times]
    if not day and not delay and times[0].days:  # the small hours of a night that began yesterday
        moments.insert(0, moments[0] - timedelta(days=1))
    return next((moment for moment in moments if moment > now), moments[0])


def _seconds(amount: re.Match[str]) -> float:
    written = (amount["count"] or "0").lower()
    count = float(written) if written[0].isdecimal() else number_in(written)
    return (count + 0.5 * bool(amount["half"] or amount["more"] or amount["rest"])) * _SECONDS[
        amount["unit"][0].lower()
    ]


def _days(day: re.Match[str], today: date) -> list[date]:
    """What it may mean, the earliest first."""

    def later(days: int) -> date:
        return today + timedelta(days)

    if near := day["near"] or day["han"]:
        return [later(_NEAR.get(near.lower(), 2))]
    if weekday := day["weekday"] or day["han_weekday"]:
        ahead = day_of_week(weekday) - today.weekday()
        weeks = 1 if day["next"] else len(day["ahead"] or "")
        return [later(ahead + 7 * weeks)] if weeks else [later(ahead % 7), later(ahead % 7 + 7)]
    if day["iso"]:
        return [date.fromisoformat(day["iso"])]
    month = month_in(day["month"] or day["month_first"] or day["han_month"])
    number = number_in(day["day"] or day["day_last"] or day["han_day"])
    return [date(today.year + ((month, number) < (today.month, today.day)), month, number)]


def _times(clock: re.Match[str], usual: int | None, *, today: bool) -> list[timedelta]:
    """Since midnight. A bare "at 7" is today's next; on another day, one in waking hours."""
    if clock["named"]:
        return [timedelta(hours=24 if clock["named"].lower() == "midnight" else 12)]
    written = (clock["hour"] or clock["hour24"] or clock["bare"] or clock["han_hour"]).lower()
    minutes = clock["minute"] or clock["minute24"] or clock["han_minute"] or clock["han_bare"] or "0"
    hour, minute = number_in(written), {"半": 30, "一刻": 15, "三刻": 45}.get(clock["han_part"]) or number_in(minutes)
    time(hour, minute)
    if clock["half"]:
        hours = [hour % 12 + 12 * (clock["half"].lower() == "p")]
    elif usual == _HOURS["night"] and hour < 5:
        hours = [hour + 24]
    elif hour > 12 or written.startswith("0"):
        hours = [hour]
    elif usual:
        hours = [min((hour % 12 + half for half in (0, 12, 24)), key=lambda each: abs(each - usual))]
    elif hour < 7 and not clock["hour24"]:
        hours = [hour + 12]
    elif today and hour < 12:
        hours = [hour, hour + 12]
    else:
        hours = [hour + 12 * (hour < 6)]
    return [timedelta(hours=each, minutes=minute) for each in hours]
