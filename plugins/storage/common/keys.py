"""Keys and provenance as text that sorts part by part, and holds no NUL."""

import re
from typing import Any

from hubbub.plugins.storage.common.scopes import pack_scope
from hubbub.schemas import Key, Log, Provenance, Scope, Table

_END, _ESCAPE = "\x01", "\x02"
_RESERVED = re.compile("[\x00-\x02]")
_ESCAPED = re.compile("\x02(.)")


def pack(key: Key) -> str:
    if not "".join(key).isprintable():  # quicker than a search for the three
        key = tuple(_RESERVED.sub(lambda match: f"{_ESCAPE}{ord(match[0])}", part) for part in key)
    return _END.join(key) + _END if key else ""


def unpack(text: str) -> Key:
    parts = text.split(_END)[:-1]
    if _ESCAPE in text:
        return tuple(_ESCAPED.sub(lambda match: chr(int(match[1])), part) for part in parts)
    return tuple(parts)


def span(prefix: Key) -> tuple[str, str | bytes]:
    """The packed keys under a prefix: from the first, up to the second. Any blob sorts after all text."""
    start = pack(prefix)
    return start, start[:-1] + _ESCAPE if prefix else b""


def name_of(collection: Table[Any] | Log[Any]) -> str:
    return f"{collection.namespace}/{collection.name}"


def pack_provenance(provenance: Provenance | None) -> tuple[str | None, str | None]:
    """Sources start with an empty part, so that `pack(("", user))` is found in them for each user."""
    return (pack_scope(provenance.scope), pack(("", *provenance.sources))) if provenance else (None, None)


def unpack_provenance(scope: str | None, sources: str) -> Provenance | None:
    if scope is None:
        return None
    kind: Any
    kind, _, name = scope.partition(":")
    return Provenance(Scope(kind, name), unpack(sources)[1:])


def page(prefix: Key, after: Key | None, reverse: bool = False) -> tuple[str, str | bytes]:
    """The part of a prefix's `span` that lies past a key."""
    start, end = span(prefix)
    if after is None:
        return start, end
    if reverse:
        return start, min(pack(after), end) if isinstance(end, str) else pack(after)
    return max(start, pack(after) + "\x01"), end
