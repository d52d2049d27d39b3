"""Telling a call that a model means from one that it only copied out of a person's or a tool's text."""

import html
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from hubbub.plugins.models.tool_protocol.reading import ReadCall
from hubbub.schemas import ModelMessage

MAX_PLACES = 64
BARE_CALL = 12  # characters after the name of a call with no arguments, to tell it from a mention of the tool

_NOISE = re.compile(r"""\\[nrt]|[\s\\"'`\u200b-\u200d\u2060\ufeff]""")
_SYNTAX = re.compile(r"[{}()<>=\[\]]")


def is_echo(call: ReadCall, raw: str, messages: Sequence[ModelMessage]) -> bool:
    """Whether the call, as it is spelt in `raw`, stands in a message that is not the model's or the operator's."""
    foreign = [m.content for m in messages if m.role in ("user", "tool") and call.name in m.content]
    if not call.name or not foreign:
        return False
    spelling = _spelling(call, _squeezed(raw.rpartition("</think>")[2]))
    return bool(spelling) and any(spelling in _squeezed(text) for text in foreign)


def _spelling(call: ReadCall, raw: str) -> str:
    """The shortest stretch that holds the name, the arguments and some syntax, with the character after it."""
    parts = [part for part in map(_squeezed, _parts(call.arguments)) if part in raw]
    stretches = []
    for name in islice(re.finditer(re.escape(call.name), raw), MAX_PLACES):
        end = name.end() + (0 if parts else BARE_CALL)
        for part in parts:
            end = found + len(part) if (found := raw.find(part, end)) >= 0 else len(raw) + 1
        start = name.start()
        if end > len(raw) and parts:  # the arguments come first
            end = name.end()
            for part in reversed(parts):
                start = max(raw.rfind(part, 0, start), 0)
        stretches.append(raw[start : end + 1])
    return min(filter(_SYNTAX.search, stretches), key=len, default="")


def _parts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [part for pair in value.items() for part in pair]
    if isinstance(value, list):
        for item in value:
            yield from _parts(item)
    elif value is not None and not isinstance(value, bool):  # these are spelt in several ways
        yield str(value)


def _squeezed(text: str) -> str:
    return _NOISE.sub("", html.unescape(text))
