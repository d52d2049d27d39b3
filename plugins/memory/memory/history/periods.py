"""The period that a query asks about: one time expression, a range of two, or all before or after one."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import NamedTuple

from hubbub.plugins.memory.memory.history.expressions import Expression, Kind, Span, expressions_in

_DAWN = datetime.fromtimestamp(1, UTC)  # a message with no date has the time 0, and is in no period
_AS_ASCII = str.maketrans("０１２３４５６７８９", "0123456789")
_JOINT = re.compile(r" ?(?:to|through|until|till|and|or|[-–~～到至和或跟、]) ?(?:the )?", re.I)
_ENGLISH_EDGE = re.compile(r"\b(since|after|before|until) (?:the )?$", re.I)
_CHINESE_EDGE = re.compile("以来|[之以][前后]")
_EDGES = {"以来": "since", "之后": "after", "以后": "after", "之前": "before", "以前": "before"}


class Period(NamedTuple):
    since: float
    until: float
    kind: Kind


def period_in(query: str, now: datetime) -> tuple[Period | None, str]:
    """That of the longest expression, and the query without it. `now` has the reader's time zone."""
    text = " ".join(query.translate(_AS_ASCII).split())
    if not (found := sorted(expressions_in(text, now), key=lambda one: one.start - one.end)):
        return None, query
    start, end, (since, until), kind, _ = _with_its_partner(found, text)
    before, after, edge = text[:start], text[end:], ""
    if english := _ENGLISH_EDGE.search(before):
        before, edge = before[: english.start()], english[1].lower()
    elif chinese := _CHINESE_EDGE.match(after):
        after, edge = after[chinese.end() :], _EDGES[chinese[0]]
    if after.startswith(("'s", "’s")):  # "after yesterday's meeting" begins within yesterday
        after, edge = after[2:], {"after": "since", "before": "until"}.get(edge, edge)
    soon = now + timedelta(seconds=1)
    opened = {"since": (since, soon), "after": (until, soon), "before": (_DAWN, since), "until": (_DAWN, until)}
    since, until = opened.get(edge, (since, until))
    return Period(since.timestamp(), until.timestamp(), kind), f"{before} {after}".strip()


def _with_its_partner(found: Sequence[Expression], text: str) -> Expression:
    """The first, or the range that it makes with another, as in "from 1 May to 5 May" or "昨天和今天"."""
    for other in found[1:]:
        left, right = sorted((found[0], other), key=attrgetter("start"))
        if left.end <= right.start and _JOINT.fullmatch(text, left.end, right.start):
            return Expression(left.start, right.end, _range(left, right), found[0].kind)
    return found[0]


def _range(left: Expression, right: Expression) -> Span:
    """An end that names no year or week takes that of the other."""
    first, last = left.span, right.span
    with suppress(ValueError):  # that year has no 29 February
        if right.seen_from:
            last = right.seen_from(first[0] + timedelta(days=364 if right.kind == "date" else 6))
        elif left.seen_from:
            first = left.seen_from(last[0])
    return min(first[0], last[0]), max(first[1], last[1])
