"""Segments that are shown as a card, in words. Each starts with a bracket, so that none is taken for a command."""

import html
import json
import re
from typing import Any

from hubbub.plugins.adapters.common.wording import card
from hubbub.plugins.adapters.onebot.frames import table, text

MAX_FIELD = 300
MAX_SOURCE = 65_536

_FIELDS = {
    "share": ("link", ("title", "content", "url")),
    "location": ("location", ("title", "content", "lat", "lon")),
    "contact": ("contact", ("type", "id")),
    "music": ("music", ("title", "content", "url")),
}
_HANDS = {"1": "paper", "2": "scissors", "3": "rock"}  # in the order of the face's name, 包剪锤
_XML_TEXT = re.compile(r"<(?:title|summary)\b[^<>]*+>(?:<!\[CDATA\[)?([^<>]*?)(?:\]\]>)?<")
_XML_ATTRIBUTE = re.compile(r'\s(brief|url)="([^"]*+)"')


def card_text(kind: str, data: dict[str, Any]) -> str:
    """Empty if it is no card, or says nothing."""
    if kind == "poke":
        return "(poke)"
    if kind == "json":
        return _worded("card", _in_json(text(data.get("data"))))
    if kind == "xml":
        return _worded("card", _in_xml(text(data.get("data"))))
    if kind == "markdown":
        return card("card", text(data.get("content"))[:MAX_SOURCE])
    if kind == "dice":
        return _worded("dice", [data.get("result")]) or "(dice)"
    if kind == "rps":
        return card("rock-paper-scissors", _HANDS.get(text(data.get("result")))) or "(rock-paper-scissors)"
    label, keys = _FIELDS.get(kind, ("", ()))
    return _worded(label, [data.get(key) for key in keys])


def _in_json(source: str) -> list[object]:
    """It is how QQ now shares links, mini-programs and places."""
    try:
        whole = table(json.loads(source[:MAX_SOURCE]))
    except (ValueError, RecursionError):
        return []
    detail = table(next(iter(table(whole.get("meta")).values()), None))
    keys = "desc", "address", "lat", "lng", "jumpUrl", "qqdocurl"
    return [detail.get("title") or whole.get("prompt") or detail.get("name"), *map(detail.get, keys)]


def _in_xml(source: str) -> list[object]:
    """By patterns, since QQ's cards are often not well-formed."""
    source = source[:MAX_SOURCE]
    attributes = dict(reversed(_XML_ATTRIBUTE.findall(source)))
    texts = _XML_TEXT.findall(source)[:8] or [attributes.get("brief", "")]
    return [html.unescape(each) for each in (*texts, attributes.get("url", ""))]


def _worded(label: str, values: list[object]) -> str:
    return card(label, *(text(value)[:MAX_FIELD] for value in values))
