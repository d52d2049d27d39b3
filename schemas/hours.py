"""Spans of the day, such as quiet hours."""

import re
from collections.abc import Iterable
from datetime import datetime, tzinfo

_CLOCK = r"\s*([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)\s*"


def _minutes_of(span: str) -> tuple[int, int]:
    if not (found := re.fullmatch(f"{_CLOCK}[-–~]{_CLOCK}", span)):
        raise ValueError(f'{span!r} is no span of the day, such as "23:00-07:00"')
    start, end = int(found[1]) * 60 + int(found[2]), int(found[3]) * 60 + int(found[4])
    if start == end:
        raise ValueError(f'{span!r} is empty. The whole day is "00:00-24:00"')
    return start, end


def checked_span(span: str) -> str:
    """A validator for a setting. Raises `ValueError` unless it is written like `23:00-07:00`."""
    _minutes_of(span)
    return span


def span_at(spans: Iterable[str], time: float, zone: tzinfo) -> str:
    """The first span that holds at that time, or else the empty string."""
    local = datetime.fromtimestamp(time, zone)
    minute = local.hour * 60 + local.minute
    for span in spans:
        start, end = _minutes_of(span)
        if start <= minute < end if start < end else not end <= minute < start:
            return span
    return ""
