"""A rhythm, as people say it in English and Chinese: "every 2 hours", "each Monday at 9am", "每天早上八点"."""

import re
from datetime import UTC, datetime

from hubbub.plugins.common.numerals import WEEKDAYS, day_of_week, number_in
from hubbub.plugins.social.scheduler.spoken import COUNT, GAP, USUAL_HOUR, speaks_of_time, time_in

_NO_ADJECTIVE = r"(?<!\bthe )(?<!\bmy )(?<!\bour )(?<!\byour )"  # as in "the daily report"
REPEATS = (
    rf"\b(?:every|{_NO_ADJECTIVE}(?:daily|weekly|monthly|hourly)|weekdays|each (?:\w*day|morning|evening|night|week))\b"
    r"|每(?![人位]|[日周](?:报|总结|计划))|工作日"
)

_INTERVAL = re.compile(
    rf"\b{_NO_ADJECTIVE}hourly\b|\bevery (?:(?P<count>{COUNT}) )?(?P<unit>min(?:ute)?|hour)s?\b"
    rf"|每隔?(?P<han_count>{COUNT})?个?(?P<han_unit>分钟|小时)",
    re.I | re.A,
)
_DAYS = re.compile(
    rf"\b(?:every|each) (?P<weekday>{'|'.join(WEEKDAYS)})\b|每个?(?:周|星期|礼拜)(?P<han_weekday>[一二三四五六日天])"
    r"|(?P<working>\bevery weekday\b|\bon weekdays\b|(?:每个)?工作日)"
    rf"|\b{_NO_ADJECTIVE}daily\b"
    r"|\b(?:every|each) (?:day\b|(?=morning|afternoon|evening|night))|每[天日]|每(?=[早晚])",
    re.I | re.A,
)
_OTHER_DAY = re.compile("[和到至、]|[一二三四五六日](?![点时])")
_SOME_MIDNIGHT = datetime(2001, 1, 1, tzinfo=UTC)


def cron_in(text: str) -> tuple[str, str] | None:
    """A cron line, and the text without the rhythm. None unless it names one that is simple and sure."""
    if len(re.findall(REPEATS, text, re.I)) != 1:
        return None
    if interval := _INTERVAL.search(text):
        written = (interval["count"] or interval["han_count"] or "1").lower()
        try:
            count = number_in(written)
        except ValueError:  # as for 1.5, or 两三
            return None
        hours = (interval["unit"] or interval["han_unit"] or "hour").lower() in ("hour", "小时")
        rest = _INTERVAL.sub(GAP, text)
        if not count or (24 if hours else 60) % count or speaks_of_time(rest):  # cron starts anew each hour and day
            return None
        return f"0 */{count} * * *" if hours else f"*/{count} * * * *", rest
    if not (days := _DAYS.search(text)) or _OTHER_DAY.match(text[days.end() :]):
        return None
    hour, minute, rest = USUAL_HOUR, 0, _DAYS.sub(GAP, text, count=1)
    weekday = days["weekday"] or days["han_weekday"]
    if spoken := time_in(rest):
        if spoken.day or spoken.delay or not (moment := spoken.moment(_SOME_MIDNIGHT)):
            return None
        if (weekday or days["working"]) and moment.hour < 5:  # it may be the night before, or the night after
            return None
        hour, minute, rest = moment.hour, moment.minute, spoken.rest
    elif speaks_of_time(rest) or re.search(r"\d", rest):
        return None
    return f"{minute} {hour} * * {day_of_week(weekday) + 1 if weekday else '1-5' if days['working'] else '*'}", rest
