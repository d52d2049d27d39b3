"""The headers of a chat template, which say who speaks next and to whom."""

import re
from typing import NamedTuple

from hubbub.plugins.models.tool_protocol.reading.cursor import SPACE, Cursor
from hubbub.plugins.models.tool_protocol.reading.formats import Role
from hubbub.plugins.models.tool_protocol.reading.tags import broken_off, tag_at

_WORD = re.compile(r"[A-Za-z0-9_.=:/-]*+")
_SPEAKER = re.compile(r"[a-z]{0,12}+")
_CHANNELS = ("analysis", "commentary", "final")
_MOST_PARTS = 12


class Header(NamedTuple):
    speaker: str
    channel: str
    recipient: str


def harmony_header(cursor: Cursor) -> Header:
    """Passes a header, whose parts come in either order, up to its message."""
    speaker = channel = recipient = previous = ""
    for _ in range(_MOST_PARTS):
        cursor.take(SPACE)
        if (tag := tag_at(cursor)).role is Role.HEADER:
            cursor.pos += len(tag.text)
            if (previous := tag.word) == "message":
                break
            continue
        ahead = cursor.fork()
        word = ahead.take(_WORD)
        if word.startswith("to="):
            recipient = word[3:]
        elif word in _CHANNELS:
            channel = channel or word
        elif previous == "start":
            speaker = word
        elif not word or not (previous or recipient or word in ("assistant", "json") or not ahead.peek()):
            cursor.pos += len(broken_off(cursor).text)
            break
        cursor.pos, previous = ahead.pos, ""
    return Header(speaker, channel, "" if recipient in ("user", "assistant", "all") else recipient)


def speaker(cursor: Cursor) -> str:
    """Passes the role that follows the start of a turn."""
    return cursor.take(_SPEAKER)
