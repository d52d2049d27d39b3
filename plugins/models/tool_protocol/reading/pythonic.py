"""Calls written as Python: `f(a=1)`, `print(f(a=1))` and `[f(a=1), g()]`. Nothing is evaluated."""

import re
from typing import Any

from hubbub.plugins.models.tool_protocol.reading.calls import ReadCall, Tools, parameters, tool_name
from hubbub.plugins.models.tool_protocol.reading.cursor import SPACE, Cursor, Unreadable
from hubbub.plugins.models.tool_protocol.reading.values import Values

NAME = re.compile(r"[\w.:/-]{0,160}+")
_KEYWORD = re.compile(r"(?:[^\W\d][\w-]*+)?")
_VARIABLE = re.compile(r"\w{0,40}+ ?=? ?")


def callee(cursor: Cursor, tools: Tools) -> str:
    """The name of the function whose call, or list of calls, starts here. The cursor stays."""
    ahead = cursor.fork()
    if ahead.accept("["):
        ahead.take(SPACE)
    name, _ = _opening(ahead, tools)
    return name


def python_calls(cursor: Cursor, tools: Tools, *, marked: bool) -> list[ReadCall]:
    values = Values(cursor, python=True, in_call=marked)
    if cursor.accept("["):
        return [_call(values, tools) for _ in values.items("]")]
    return [_call(values, tools)]


def skip_assignment(cursor: Cursor, tools: Tools) -> None:
    """Passes the `result = ` before a known tool's call."""
    ahead = cursor.fork()
    if "=" in ahead.take(_VARIABLE) and callee(ahead, tools) in tools:
        cursor.pos = ahead.pos


def _opening(cursor: Cursor, tools: Tools) -> tuple[str, bool]:
    printed = "print" not in tools and cursor.accept("print(")
    if printed:
        cursor.take(SPACE)
    name = cursor.take(NAME)
    return tool_name(name, tools) if name and cursor.accept("(") else "", printed


def _call(values: Values, tools: Tools) -> ReadCall:
    cursor = values.cursor
    name, printed = _opening(cursor, tools)
    if not name:
        raise cursor.expected("a call such as name(key=value)")
    positional: list[Any] = []
    arguments: dict[str, Any] = {}
    for _ in values.items(")"):
        ahead = cursor.fork()
        key = ahead.take(_KEYWORD)
        ahead.take(SPACE)
        if key and ahead.peek() in ("=", ":"):
            cursor.pos = ahead.pos + 1
            arguments[key] = values.value(1)
        else:
            cursor.accept("**")
            positional.append(values.value(1))
    if printed:
        values.skip()
        cursor.accept(")")
    return ReadCall(name, _bound(positional, arguments, list(parameters(name, tools))) if name in tools else arguments)


def _bound(positional: list[Any], keywords: dict[str, Any], names: list[str]) -> dict[str, Any]:
    if len(positional) == 1 and isinstance(positional[0], dict) and positional[0].keys() <= set(names):
        return positional[0] | keywords
    if len(positional) > len(names) or not keywords.keys().isdisjoint(names[: len(positional)]):
        raise Unreadable("every argument needs its name, as in key=value")
    return dict(zip(names, positional, strict=False)) | keywords
