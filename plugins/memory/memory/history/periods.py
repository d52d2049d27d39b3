"""The time expression in a query, such as "last Tuesday" or "昨天", as a period. All of them look back."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

Span = tuple[datetime, datetime]
Reading = Callable[[re.Match[str], datetime], Span]


class Period(NamedTuple):
    since: float
    until: float
    relative: bool
    """It is counted from now."""


_MONTHS = "jan(?:uary)? feb(?:ruary)? mar(?:ch)? apr(?:il)? may june? july? aug(?:ust)? sep(?:t|tember)? oct(?:ober)?"
_MONTHS += " nov(?:ember)? dec(?:ember)?"
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_NUMBERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_ROUGHLY = {"a few": (2, 5), "few": (2, 5), "several": (2, 7), "a couple of": (2, 3), "couple of": (2, 3), "几": (2, 5)}
_HAN_DIGITS = "〇一二三四五六七八九"
_UNITS = {"分钟": "minute", "小时": "hour", "天": "day", "周": "week", "星期": "week", "礼拜": "week", "月": "month"}
_UNITS |= {"年": "year"}
_BACK = {"this": 0, "last": 1, "previous": 1, "这": 0, "本": 0, "今": 0, "上": 1, "去": 1, "上上": 2, "前": 2}
_DAYS_BACK = {"today": 0, "this": 0, "yesterday": 1, "last": 1, "day before yesterday": 2}
_DAYS_BACK |= {"今": 0, "昨": 1, "前": 2, "大前": 3}
_HOURS = {"morning": (0, 12), "afternoon": (12, 18), "evening": (17, 24), "night": (17, 30), "中午": (11, 14)}
_HOURS |= dict.fromkeys(("早", "早上", "上午"), (0, 12)) | dict.fromkeys(("晚", "晚上", "夜"), (17, 30))
_HOURS |= {"下午": (12, 18)}

_MONTH = rf"(?P<month>{'|'.join(_MONTHS.split())})\b\.?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join([*_ROUGHLY, 'an?', *_NUMBERS])})"
_UNIT = "(?P<unit>minute|hour|day|week|month|year)s?"
_PART = "(?P<part>morning|afternoon|evening|night)"
_HAN = "[一二两三四五六七八九十]{1,3}"
_HAN_AMOUNT = rf"(?P<count>\d{{1,3}}|{_HAN}|几) ?个?(?P<unit>{'|'.join(_UNITS)})"
_HAN_PART, _HAN_WEEK = "(?P<part>早上|上午|中午|下午|晚上)", "(?:周|星期|礼拜)"


def period_in(query: str, now: datetime) -> tuple[Period | None, str]:
    """The longest time expression, and the query without it. `now` has the reader's time zone."""
    found = [(match, read) for pattern, read in _READINGS for match in re.finditer(pattern, query, re.I | re.ASCII)]
    for match, read in sorted(found, key=lambda pair: -len(pair[0][0])):
        try:
            since, until = (moment.timestamp() for moment in read(match, now))
        except (ValueError, OverflowError):  # as for 31 February
            continue
        before, after = query[: match.start()], query[match.end() :]
        if edge := re.search(r"\b(since|after|before|until) +$", before, re.I) or re.match("以来|[之以][前后]", after):
            word, always = edge[0].strip().lower(), (1.0, now.timestamp() + 1)
            before, after = (before[: edge.start()], after) if word.isascii() else (before, after[edge.end() :])
            spans = {"since": (since, always[1]), "after": (until, always[1]), "until": (always[0], until)}
            since, until = spans.get({"来": "since", "后": "after"}.get(word[-1], word), (always[0], since))
        return Period(since, until, read is not _date), f"{before} {after}".strip()
    return None, query


def _date(match: re.Match[str], now: datetime) -> Span:
    """With no year, the latest that has begun."""
    given = match.groupdict()
    month, day = _month(given.get("month") or "1"), _number(given.get("day") or "1")
    year = int(given.get("year") or now.year - ((month, day) > (now.month, now.day)))
    if given.get("back"):
        year = now.year - _BACK[given["back"]]
    unit = "day" if given.get("day") else "month" if given.get("month") else "year"
    return _whole(datetime(year, month, day, tzinfo=now.tzinfo), unit, 0)


def _named_day(match: re.Match[str], now: datetime) -> Span:
    name = match["day"].lower()
    return _part(_whole(now, "day", _DAYS_BACK.get(name, 0)), "night" if name == "tonight" else match["part"])


def _weekday(match: re.Match[str], now: datetime) -> Span:
    """ "Last Tuesday" is the latest before today; "上周二" is in the week before this one."""
    name, back = match["day"].lower(), (match["back"] or "").lower()
    weekday = _WEEKDAYS.index(name) if name.isascii() else min("一二三四五六日天".index(name), 6)
    days = (now.weekday() - weekday) % 7
    if not back.isascii():
        days = now.weekday() - weekday + 7 * _BACK[back]
    return _part(_whole(now, "day", 7 if back == "last" and not days else days), match["part"])


def _weekend(match: re.Match[str], now: datetime) -> Span:
    weeks = 1 if now.weekday() < 5 else _BACK[(match["back"] or "this").lower()]
    end = _whole(now, "week", weeks + (match["back"] == "上上" and now.weekday() < 5))[1]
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
    written = (match["count"] or "1").lower()
    return _ROUGHLY.get(written) or (_number(written), _number(written))


def _month(written: str) -> int:
    named = (place for place, name in enumerate(_MONTHS.split(), 1) if re.fullmatch(name, written, re.I))
    return next(named, 0) or _number(written)


def _number(written: str) -> int:
    if written.isascii():
        return 1 if written in ("a", "an") else _NUMBERS.index(written) + 1 if written.isalpha() else int(written)
    tens, ten, units = written.replace("两", "二").rpartition("十")
    return 10 * _HAN_DIGITS.index(tens or "一") * bool(ten) + _HAN_DIGITS.index(units or "〇")


_READINGS: tuple[tuple[str, Reading], ...] = (
    (rf"\b{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)\b", _date),
    (rf"\b{_YEAR}-(?P<month>\d\d)\b(?!-)", _date),
    (rf"\b{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR}\b)?", _date),
    (rf"\b{_MONTH} {_DAY}\b(?:,? ?{_YEAR}\b)?", _date),
    (rf"\b{_MONTH},? (?:of )?{_YEAR}\b", _date),
    (rf"(?:\b(?:in|during|last) |(?<=since )){_MONTH}(?!,? (?:of )?\d)", _date),
    (rf"(?:\b(?:in|during) |(?<=since )){_YEAR}\b(?![-/.]\d)", _date),
    (rf"\b(?P<day>today|tonight|(?:day before )?yesterday)(?: {_PART})?\b", _named_day),
    (rf"\b(?P<day>this|last) {_PART}\b", _named_day),
    (rf"\b(?:(?P<back>last|this) )?(?P<day>{'|'.join(_WEEKDAYS)})(?: {_PART})?\b", _weekday),
    (r"\b(?:(?P<back>last|this)|(?:at|on|over) the) weekend\b", _weekend),
    (r"\b(?P<back>this|last|previous) (?P<unit>week|month|year)\b", _calendar),
    (rf"\b{_COUNT} {_UNIT} ago\b", _ago),
    (rf"\b(?:the last|past|last(?= \w+ \w+s\b)) (?:{_COUNT} )?{_UNIT}\b(?! of)", _latest),
    (rf"(?:{_YEAR}年|(?P<back>[今去前])年)?(?P<month>\d\d?|{_HAN})月份?(?:(?P<day>\d\d?|{_HAN})[日号])?", _date),
    (rf"{_YEAR}年", _date),
    (rf"(?P<day>今|昨|大前|(?<![以之目提当眼])前)[天日]{_HAN_PART}?", _named_day),
    (r"(?P<day>[今昨])(?P<part>[早晚夜])上?", _named_day),
    (rf"(?:(?P<back>上上|上|这|本)个?)?{_HAN_WEEK}(?P<day>[一二三四五六日天]){_HAN_PART}?", _weekday),
    (r"(?:(?P<back>上上|上|这|本)个?)?周末", _weekend),
    (r"(?P<back>上上|上|这|本)个?(?P<unit>周|星期|礼拜|月)", _calendar),
    (r"(?P<back>今|去|(?<![以之目提])前)(?P<unit>年)", _calendar),
    (rf"{_HAN_AMOUNT}[之以]?前", _ago),
    (rf"(?:最近|过去|近|这|前){_HAN_AMOUNT}", _latest),
)
