"""From a request's segments to the texts of its lines."""

import re
from collections.abc import Iterable, Iterator, Sequence

from hubbub.plugins.adapters.irc.config import MAX_NICK_BYTES
from hubbub.plugins.adapters.irc.lines import MAX_BYTES
from hubbub.plugins.adapters.irc.people import People
from hubbub.schemas import Mention, Segment, Text

# The server puts our name before each line that it passes on, and cuts the result at 512 bytes.
_RELAYED = len(f":{'n' * MAX_NICK_BYTES}!{'u' * 12}@{'h' * 64} PRIVMSG  :\r\n")
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")  # they make CTCP requests, and colours that can hide text


def room_for_text(channels: Iterable[str]) -> int:
    """The bytes that fit in a line to any of these channels, or to a nick."""
    return MAX_BYTES - _RELAYED - max([MAX_NICK_BYTES, *(len(channel.encode()) for channel in channels)])


def texts_of(segments: Sequence[Segment], people: People, room: int) -> list[str]:
    """One for each line that is not blank, since IRC has no empty message."""
    text = ""
    for segment in segments:
        if isinstance(segment, Text):
            text += segment.text
        elif isinstance(segment, Mention):
            text += (segment.name or people.nick_of(segment.user_id)) + ("" if text else ":")
    lines = (_CONTROLS.sub("", line).rstrip() for line in text.splitlines())
    return [piece for line in lines for piece in _fitted(line, room) if piece.strip()]


def _fitted(line: str, room: int) -> Iterator[str]:
    """The send queue cuts better, but a server would drop without a word what middleware adds beyond the limit."""
    while line:
        yield (piece := line[:room].encode()[:room].decode(errors="ignore"))
        line = line[len(piece) :]
