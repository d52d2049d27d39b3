"""Memories as lines of text. Nothing in a name or a fact can pass for another line."""

import re
from datetime import date, datetime
from zoneinfo import ZoneInfo

from hubbub.schemas import Fact, well_formed

MAX_NAME = 40

_NOT_IN_A_NAME = re.compile(r"[\[\]()<>{}:：（）【】\u200b-\u200f\u202a-\u202e\u2066-\u2069]")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f]")


def one_line(text: str) -> str:
    return " ".join(_CONTROLS.sub(" ", well_formed(text)).split())


def label(name: str) -> str:
    return one_line(_NOT_IN_A_NAME.sub(" ", name[: 4 * MAX_NAME]))[:MAX_NAME]


def day_of(time: float, timezone: str) -> date:
    return datetime.fromtimestamp(time, ZoneInfo(timezone)).date()


def line(fact: Fact, timezone: str) -> str:
    """For a model. Whom it came from is given by id too, since anyone can take a name."""
    provenance, day = fact.provenance, day_of(fact.time, timezone)
    if fact.shelf == "summaries":
        return f"[{fact.id}] summary of {day}: {fact.text}"
    if provenance.scope.kind == "chat" and provenance.sources:
        ids = ", ".join(label(user.partition(":")[2]) for user in provenance.sources)
        return f"[{fact.id}] {day}, from {fact.author} (id {ids}): {fact.text}"
    return f"[{fact.id}] {day}{', for every chat' * (provenance.scope.kind == 'agent')}: {fact.text}"
