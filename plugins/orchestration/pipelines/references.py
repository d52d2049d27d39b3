"""`${var}` and `${stages.NAME.outputs.KEY}`. Only the file's own text is searched for them, and never a value."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from hubbub.schemas import InputError, encode

Reference = tuple[str, ...]
LookUp = Callable[[Reference], Any]

MAX_TEXT = 2**24

PATTERN = re.compile(r"\$\$\{|\$\{([^{}]*)\}|\$\{")
"""An escape, a reference, or one that is left open."""


def reference_of(match: re.Match[str]) -> Reference | None:
    """None for the escape."""
    if match[0] == "$${":
        return None
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", written := (match[1] or "").strip()):
        raise InputError(f"{match[0][:80]} is no reference. For the signs themselves, write $${{")
    return tuple(written.split("."))


def references(template: object) -> Iterator[Reference]:
    if isinstance(template, str):
        yield from filter(None, map(reference_of, PATTERN.finditer(template)))
    elif isinstance(template, dict | list):
        for item in template.values() if isinstance(template, dict) else template:
            yield from references(item)


def expand(template: Any, look_up: LookUp) -> Any:
    """A reference by itself keeps its value's type. Within text, what is no text is written as JSON."""
    if isinstance(template, dict):
        return {key: expand(item, look_up) for key, item in template.items()}
    if isinstance(template, list):
        return [expand(item, look_up) for item in template]
    if not isinstance(template, str):
        return template
    if (whole := PATTERN.fullmatch(template)) and (reference := reference_of(whole)):
        return look_up(reference)
    size = 0

    def written(match: re.Match[str]) -> str:
        nonlocal size
        value = look_up(found) if (found := reference_of(match)) else "${"
        text = value if isinstance(value, str) else "" if value is None else encode(value).decode()
        if (size := size + len(text)) > MAX_TEXT:
            raise InputError(f"a text grows past {MAX_TEXT:,} characters")
        return text

    return PATTERN.sub(written, template)


def descend(value: Any, path: Reference, reference: Reference) -> Any:
    for key in path:
        if isinstance(value, Mapping) and key in value:
            value = value[key]
        elif isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            there = f" There are: {', '.join(value)[:300]}." if isinstance(value, Mapping) and value else ""
            raise InputError(f"{shown(reference)} finds no `{key}`.{there}")
    return value


def shown(reference: Reference) -> str:
    return f"${{{'.'.join(reference)}}}"
