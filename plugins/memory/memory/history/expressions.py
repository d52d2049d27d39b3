"""The ways of naming a time in English and Chinese, and the span that each means. All of them look back."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from typing import Literal, NamedTuple

from hubbub.plugins.common.numerals import MONTHS, NUMBERS, TENS, WEEKDAYS, day_of_week, month_in, number_in

Span = tuple[datetime, datetime]
Reading = Callable[[re.Match[str], datetime], Span]
Kind = Literal["relative", "doubtful", "date"]
"""A doubtful one, such as "Friday", may as well be a day to come, or what people call something."""


class Expression(NamedTuple):
    start: int
    end: int
    span: Span
    kind: Kind
    seen_from: Callable[[datetime], Span] | None = None
    """For one that names no year or week, such as "7 May" or "Friday": what it would mean at another time."""


_ROUGHLY = {
    "a few": (2, 5),
    "few": (2, 5),
    "several": (2, 7),
    "a couple of": (2, 3),
    "couple of": (2, 3),
    "a couple": (2, 3),
}
_ROUGHLY |= {"half an": (0, 1), "half a": (0, 1), "半": (0, 1)}
_ROUGHLY |= {"几": (2, 5), "好几": (3, 7), "十几": (11, 19), "一两": (1, 2), "两三": (2, 3), "三四": (3, 4)}
_UNITS = {"分钟": "minute", "小时": "hour", "天": "day", "周": "week", "星期": "week", "礼拜": "week", "月": "month"}
_UNITS |= {"年": "year"}
_BACK = {"this": 0, "last": 1, "previous": 1, "this past": 1, "before last": 2}
_BACK |= {"这": 0, "本": 0, "今": 0, "上": 1, "去": 1, "上上": 2, "前": 2}
_DAYS_BACK = {"today": 0, "this": 0, "yesterday": 1, "last": 1, "day before yesterday": 2}
_DAYS_BACK |= {"今": 0, "昨": 1, "前": 2, "大前": 3}
_HOURS = {"morning": (0, 12), "afternoon": (12, 18), "evening": (17, 24), "night": (17, 30), "中午": (11, 14)}
_HOURS |= dict.fromkeys(("早", "早上", "上午"), (0, 12)) | dict.fromkeys(("晚", "晚上", "夜"), (17, 30))
_HOURS |= {"下午": (12, 18), "早晨": (0, 12), "凌晨": (0, 6), "傍晚": (16, 20)}

_MONTH = rf"(?P<month>{'|'.join(MONTHS.split())})\b(?!['’])\.?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>(?:19|20)\d\d)"
_OF_YEAR = rf",? ?(?:of )?(?:{_YEAR}|(?P<back>this|last) year)\b"
_BEFORE_A_DATE = r"(?:\b(?:in|during) |(?<=since |after |until )|(?<=before ))"
_NO_VERB = r"(?!(?-i:may) (?!(?:at|in|on|to|and|or|this|last)\b)[a-z])"  # "option 3 may work"
_WRITTEN = rf"(?:{'|'.join(TENS)})(?:[- ](?:{'|'.join(NUMBERS[:9])}))?|{'|'.join([*_ROUGHLY, 'an?', *NUMBERS])}"
_COUNT = rf"(?<!\d[.,])(?P<count>\d{{1,3}}|{_WRITTEN})"
_UNIT = "(?P<unit>minute|hour|day|week|month|year)s?"
_PART = "(?P<part>morning|afternoon|evening|night)"
_WEEKDAY = rf"(?P<day>{'|'.join(WEEKDAYS)})"
_NOT_AHEAD = r"(?<!next )(?<!every )(?<!each )(?<!coming )"
_NOT_OF = r"(?! of\b)"  # "the last week of term"

# Chinese has no spaces, so each of these names the common words that would be cut in two: 线上|周会, 如今|天气.
_HAN = "[一二两三四五六七八九十]{1,3}"
_NO_FIGURE = r"(?<![\d.一二两三四五六七八九十百千几])"
_HAN_COUNT = rf"{_NO_FIGURE}(?P<count>\d{{1,3}}|[好十]?几|半|{_HAN}) ?(?:个|(?!月))"
_HAN_AMOUNT = rf"{_HAN_COUNT}(?P<unit>{'|'.join(_UNITS)})"
_NOW, _GONE, _EARLIER = "(?<![如至当迄现年])今", "(?<![过失出进回上下])去", "(?<![以之目提当眼从先此面])前"
_HAN_BACK = "(?P<back>上上|(?<![早晚线马网加以路身楼会])上|这|(?<![版基成根文样脚])本)个?"
_HAN_PART = "(?P<part>凌晨|早晨|早上|上午|中午|下午|傍晚|晚上)"
_HAN_WEEK = "(?:周(?![期年围边转])|星期|礼拜)"
_HAN_WEEKDAY = "(?P<day>[一二三四五六日天])(?![直共些般样次个位点程志气]|(?<=一)[起定]|(?<=天)天)"
_HAN_NOT_AHEAD = r"(?<![下每两几\d一二三四五六七八九十])(?<![下每]个)"
_HAN_YEAR = rf"(?:{_YEAR} ?年|(?P<back>{_NOW}|{_GONE}|{_EARLIER})年(?![轻龄级纪]))"


def expressions_in(query: str, now: datetime) -> Iterator[Expression]:
    """They may overlap."""
    for pattern, read, kind in _READINGS:
        for match in re.finditer(pattern, query, re.I | re.ASCII):
            floats = read in (_date, _weekday) and not any(map(match.groupdict().get, ("year", "back")))
            with suppress(ValueError, OverflowError):  # as for 31 February
                yield Expression(*match.span(), read(match, now), kind, partial(read, match) if floats else None)


def _date(match: re.Match[str], now: datetime) -> Span:
    """With no year, the latest that has begun."""
    given = match.groupdict()
    month, day = month_in(given.get("month") or "1"), number_in(given.get("day") or "1")
    year = int(given.get("year") or now.year - ((month, day) > (now.month, now.day)))
    if given.get("back"):
        year = now.year - _BACK[given["back"].lower()]
    unit = "day" if given.get("day") else "month" if given.get("month") else "year"
    return _whole(datetime(year, month, day, tzinfo=now.tzinfo), unit, 0)


def _last_month(match: re.Match[str], now: datetime) -> Span:
    return _whole(now, "month", (now.month - month_in(match["month"])) % 12 or 12)


def _named_day(match: re.Match[str], now: datetime) -> Span:
    name = match["day"].lower()
    return _part(_whole(now, "day", _DAYS_BACK.get(name, 0)), "night" if name == "tonight" else match["part"])


def _weekday(match: re.Match[str], now: datetime) -> Span:
    """In the week that is named, as by "上周二"; or else the latest that has begun."""
    days, back = now.weekday() - day_of_week(match["day"]), match["back"]
    return _part(_whole(now, "day", days + 7 * _BACK[back.lower()] if back else days % 7), match["part"])


def _last_weekday(match: re.Match[str], now: datetime) -> Span:
    """The latest before today."""
    return _part(_whole(now, "day", (now.weekday() - day_of_week(match["day"])) % 7 or 7), match["part"])


def _weekend(match: re.Match[str], now: datetime) -> Span:
    back = match.groupdict().get("back")
    end = _whole(now, "week", _BACK[back.lower()] if back else int(now.weekday() < 5))[1]
    return end - timedelta(days=2), end


def _calendar(match: re.Match[str], now: datetime) -> Span:
    return _whole(now, _unit(match), _BACK[match["back"].lower()])


def _ago(match: re.Match[str], now: datetime) -> Span:
    (least, most), unit = _amount(match), _unit(match)
    if unit in ("minute", "hour"):  # nobody counts these exactly
        step = timedelta(**{f"{unit}s": 1})
        return now - step * most * 1.5 - timedelta(minutes=5), now - step * least / 2
    return _whole(now, unit, most)[0], _whole(now, unit, least)[1]


def _latest(match: re.Match[str], now: datetime) -> Span:
    minutes = {"minute": 1, "hour": 60, "day": 1440, "week": 7 * 1440, "month": 31 * 1440, "year": 366 * 1440}
    return now - timedelta(minutes=minutes[_unit(match)] * _amount(match)[1]), now + timedelta(seconds=1)


def _whole(moment: datetime, unit: str, back: int) -> Span:
    """A day, week, month or year of the calendar: the one of `moment`, or so many before it."""
    day = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    if unit in ("day", "week"):
        length = timedelta(days=7 if unit == "week" else 1)
        start = day - timedelta(days=day.weekday() * (unit == "week")) - back * length
        return start, start + length
    months = 12 if unit == "year" else 1
    first = day.year * 12 + (day.month - 1) * (unit == "month") - back * months
    start, end = (day.replace(year=month // 12, month=month % 12 + 1, day=1) for month in (first, first + months))
    return start, end


def _part(day: Span, name: str | None) -> Span:
    first, last = _HOURS[name.lower()] if name else (0, 24)
    return day[0] + timedelta(hours=first), day[0] + timedelta(hours=last)


def _unit(match: re.Match[str]) -> str:
    return _UNITS.get(match["unit"], match["unit"].lower())


def _amount(match: re.Match[str]) -> tuple[int, int]:
    written = (match.groupdict().get("count") or "1").lower()
    return _ROUGHLY.get(written) or (number_in(written), number_in(written))


_READINGS: tuple[tuple[str, Reading, Kind], ...] = (
    (rf"\b{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)\b", _date, "date"),
    (rf"\b{_YEAR}-(?P<month>\d\d)\b(?!-)", _date, "date"),
    (rf"\b{_DAY} (?:of )?{_NO_VERB}{_MONTH}(?:{_OF_YEAR})?", _date, "date"),
    (rf"\b{_MONTH} {_DAY}\b(?:{_OF_YEAR})?", _date, "date"),
    (rf"\b{_MONTH}{_OF_YEAR}", _date, "date"),
    (rf"{_BEFORE_A_DATE}{_MONTH}(?!,? (?:of )?(?:\d|(?:this|last) year))", _date, "date"),
    (rf"\blast {_MONTH}(?!,? (?:of )?\d)", _last_month, "date"),
    (rf"{_BEFORE_A_DATE}{_YEAR}\b(?![-/.]\d)", _date, "date"),
    (rf"\b(?P<day>today|tonight|(?:day before )?yesterday)(?: {_PART})?\b", _named_day, "relative"),
    (rf"\b(?P<day>this|(?<!the )last) {_PART}\b{_NOT_OF}", _named_day, "relative"),
    (rf"\b(?:last|this past) {_WEEKDAY}(?: {_PART})?\b{_NOT_OF}", _last_weekday, "relative"),
    (rf"\b{_WEEKDAY}(?: {_PART})?,? (?:of )?(?P<back>last) week\b", _weekday, "relative"),
    (rf"\b{_NOT_AHEAD}(?:(?P<back>this) )?{_WEEKDAY}(?: {_PART})?\b{_NOT_OF}", _weekday, "doubtful"),
    (rf"\b(?P<back>last|this past) weekend\b{_NOT_OF}", _weekend, "relative"),
    (r"\b(?:this|(?:at|on|over) the) weekend\b", _weekend, "doubtful"),
    (rf"\b(?P<back>this|last|previous) (?P<unit>week|month|year)\b{_NOT_OF}", _calendar, "relative"),
    (
        r"\b(?P<unit>week|month|year) (?P<back>before last)\b(?! (?:night|week|month|year|\w+day))",
        _calendar,
        "relative",
    ),
    (rf"\b{_COUNT} {_UNIT} ago\b", _ago, "relative"),
    (rf"\b(?:(?:the )?last|past) {_COUNT} {_UNIT}\b{_NOT_OF}", _latest, "relative"),
    (rf"\b(?:the last(?! minute| day)|past) {_UNIT}\b{_NOT_OF}", _latest, "relative"),
    (
        rf"(?:{_HAN_YEAR} ?)?{_NO_FIGURE}(?P<month>\d\d?|{_HAN}) ?月份?(?: ?(?P<day>\d\d?|{_HAN}) ?[日号])?",
        _date,
        "date",
    ),
    (rf"{_YEAR} ?年", _date, "date"),
    (rf"(?P<day>{_NOW}|昨|大前|{_EARLIER})[天日]{_HAN_PART}?", _named_day, "relative"),
    (rf"(?P<day>{_NOW}|昨)(?P<part>[早晚夜])上?", _named_day, "relative"),
    (rf"(?=上){_HAN_BACK}{_HAN_WEEK}{_HAN_WEEKDAY}{_HAN_PART}?", _weekday, "relative"),
    (rf"(?:{_HAN_BACK})?{_HAN_NOT_AHEAD}{_HAN_WEEK}{_HAN_WEEKDAY}{_HAN_PART}?", _weekday, "doubtful"),
    (rf"(?=上){_HAN_BACK}周末", _weekend, "relative"),
    (rf"(?:[这本]个?)?{_HAN_NOT_AHEAD}周末", _weekend, "doubtful"),
    (rf"{_HAN_BACK}(?P<unit>{_HAN_WEEK}|月)", _calendar, "relative"),
    (rf"(?P<back>{_NOW}|{_GONE}|{_EARLIER})(?P<unit>年)(?![轻龄级纪])", _calendar, "relative"),
    (rf"{_HAN_AMOUNT}[之以]?前", _ago, "relative"),
    (rf"(?:最近|过去的?|(?<![将附接临靠])近|这|{_EARLIER}(?=[几两])){_HAN_AMOUNT}", _latest, "relative"),
)
