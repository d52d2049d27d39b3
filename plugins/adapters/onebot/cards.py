"""Segments that are shown as a card, in words. Each starts with a bracket, so that none is taken for a command."""

import json
from typing import Any

from hubbub.plugins.adapters.onebot.frames import table, text
from hubbub.schemas import well_formed

MAX_FIELD = 300
MAX_JSON = 65_536

_FIELDS = {
    "share": ("link", ("title", "content", "url")),
    "location": ("location", ("title", "content", "lat", "lon")),
    "contact": ("contact", ("type", "id")),
}


def card_text(kind: str, data: dict[str, Any]) -> str:
    """Empty if it is no card, or says nothing."""
    if kind == "poke":
        return "(poke)"
    if kind == "json":
        return _worded("card", _in_json(text(data.get("data"))))
    label, keys = _FIELDS.get(kind, ("", ()))
    return _worded(label, [data.get(key) for key in keys])


def _in_json(source: str) -> list[object]:
    """It is how QQ now shares links and mini-programs."""
    try:
        card = table(json.loads(source[:MAX_JSON]))
    except (ValueError, RecursionError):
        return []
    detail = table(next(iter(table(card.get("meta")).values()), None))
    return [detail.get("title") or card.get("prompt"), *map(detail.get, ("desc", "jumpUrl", "qqdocurl"))]


def _worded(label: str, values: list[object]) -> str:
    words = [" ".join(text(value)[:MAX_FIELD].split()) for value in values]
    return well_formed(f"({label}: {', '.join(filter(None, words))})") if any(words) else ""
