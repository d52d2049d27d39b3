"""Lenient JSON from a whole text: native arguments and structured output."""

import re
from contextlib import suppress
from typing import Any

import msgspec

from hubbub.plugins.models.tool_protocol.reading.cursor import Cursor, CutOff, TooDeep, Unreadable
from hubbub.plugins.models.tool_protocol.reading.values import MAX_DEPTH, Values

_FENCED = re.compile(r"\A```(?:[\w-]*+[ \t\r]*+\n)?(.*)```\Z", re.S)
_OPENER = re.compile(r"[{\[]")
_BRACKET = re.compile(r"""[{}\[\]]|"(?:[^"\\]++|\\.)*+"?""", re.S)
_LIKE_JSON = re.compile(r"""\{\s*+(?:["'“]|\w++\s*+:|\Z)|\[\s*+(?:["'{\[]|-?[\d.]++\s*+(?:,|\Z)|\Z)""")
_MEMBER = re.compile(r'"[^"\n]*+"\s*+:')
_MORE_MEMBERS = re.compile(r"""\s*+,\s*+["'][^"'\n]*+["']\s*+:""")


def loads(text: str) -> Any:
    """The JSON value in a text, despite fences, prose around it, trailing commas, single quotes or Python literals.

    Raises `ValueError` with the exact fault. What was cut off is never completed.
    """
    if text.count("{") + text.count("[") <= MAX_DEPTH:
        with suppress(ValueError):
            return msgspec.json.decode(text)
    text = text.strip().removeprefix("\ufeff")
    if fenced := _FENCED.match(text):
        text = fenced[1].strip()
    if not _OPENER.match(text):
        with suppress(Unreadable):
            return literal(text)
    if _MEMBER.match(text):
        raise Unreadable("expected '{' before the first key")
    values = _values_in(text)
    values = [value for value in values if value] or values  # some servers stream `{}` before the arguments
    if not values:
        raise Unreadable(f"expected JSON, but found {text[:40]!r}" if text else "expected JSON, but found nothing")
    if any(value != values[0] for value in values):
        raise Unreadable(f"expected one JSON value, but found {len(values)}")
    return values[0]


def literal(text: str) -> Any:
    """The one value that makes up the whole text."""
    values = Values(Cursor(text), python=not _OPENER.match(text.lstrip()))
    value = values.value()
    if values.skip():
        raise values.cursor.expected("the end")
    return value


def _values_in(text: str) -> list[Any]:
    """The outermost objects and arrays. Brackets that are more likely prose, as in `[1]`, count only if alone."""
    cursor = Cursor(text)
    likely: list[Any] = []
    doubtful: list[Any] = []
    while cursor.seek(_OPENER):
        start, like_json = cursor.pos, _LIKE_JSON.match(text, cursor.pos)
        try:
            value = Values(cursor, python=not like_json).value()
            if _MORE_MEMBERS.match(text, cursor.pos):
                raise Unreadable("a bracket closes the value before its last keys")
            (likely if like_json else doubtful).append(value)
        except Unreadable as fault:
            if like_json or isinstance(fault, TooDeep) or (isinstance(fault, CutOff) and not likely):
                line, column = text.count("\n", 0, cursor.pos) + 1, cursor.pos - text.rfind("\n", 0, cursor.pos)
                raise Unreadable(f"{fault} (line {line}, column {column})") from None
            cursor.pos = max(cursor.pos, _end_of_brackets(text, start))
    return likely or doubtful


def _end_of_brackets(text: str, start: int) -> int:
    """A piece of a broken value must not pass for the whole."""
    depth = 0
    for found in _BRACKET.finditer(text, start):
        depth += (found[0] in "{[") - (found[0] in "}]")
        if not depth:
            return found.end()
    return len(text)
