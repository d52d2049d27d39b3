"""Cutting a text into pieces that fit a platform's limit."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from hubbub.plugins.conversation.send_queue.markup import CHINESE_STOP, SPAN_REST, SPAN_START, masked

_OPENER = re.compile(
    r"^(?P<lead>[ \t>]*+)(?P<item>(?:[-*+]|\d{1,9}[.)]) ++)?(?P<marker>`{3,}+(?![^\n]*`)|~{3,}+)(?P<info>[^\n]*+)\n",
    re.MULTILINE,
)
_CLOSER = re.compile(r"^(?P<lead>[ \t>]*+)(?P<marker>`{3,}+|~{3,}+)[ \t\r]*+$", re.MULTILINE)
_NO_FENCE = r"(?![ \t]{0,9}(?:```|~~~))"  # at the start of a piece, it would open one
_BREAKS = [
    re.compile(pattern)
    for pattern in (
        r"\n[ \t\r]*+\n",
        r"\n",
        rf"(?:[.!?][\"')\]”’]?[ \t]|{CHINESE_STOP}){_NO_FENCE}",
        rf"(?:[,;:][ \t]|[，；：、]){_NO_FENCE}",
        rf"[ \t\u3000]{_NO_FENCE}",
    )
]
_GAP = re.compile(r"(?:[ \t\r]*+\n)++|(?<=[^\n])[ \t]++")  # a line keeps its indentation
_WORD = re.compile(r"\S*")
_LOOKAHEAD = 12


@dataclass(frozen=True)
class Limit:
    most: int
    unit: Literal["characters", "utf16", "bytes"] = "characters"

    def size(self, text: str) -> int:
        if self.unit == "characters" or text.isascii():
            return len(text)
        return len(text.encode()) if self.unit == "bytes" else len(text.encode("utf-16-le")) // 2

    def reach(self, text: str, start: int, room: int) -> int:
        """How far the text fits, from `start`."""
        window = text[start : start + max(room, 0)]
        if self.unit == "bytes":
            window = window.encode()[:room].decode(errors="ignore")
        elif self.unit == "utf16":
            window = window.encode("utf-16-le")[: 2 * room].decode("utf-16-le", "ignore")
        return start + len(window)


UNLIMITED = Limit(sys.maxsize)


@dataclass(frozen=True)
class _Fence:
    """A code block as it was written, and its parts without the list or the quote that it stood in."""

    written: str
    item: str
    opener: str
    code: str
    closer: str

    @property
    def stands_alone(self) -> bool:
        return self.written.startswith(self.opener) and self.written.rstrip().endswith(self.closer)


def split(text: str, limit: Limit, taken: int = 0) -> list[str]:
    """Only white space at the cuts is lost. The first piece leaves room for `taken`, and may then be empty."""
    if taken + limit.size(text) <= limit.most:
        return [text]
    pieces = _Pieces(limit, taken)
    for block in _blocks(text, limit):
        if isinstance(block, str):
            pieces.add_prose(block)
        else:
            pieces.add_fence(block)
    return pieces.finish()


def code_lines(text: str) -> set[str]:
    """The lines of its code blocks, stripped."""
    fences = (block for block in _blocks(text, UNLIMITED) if isinstance(block, _Fence))
    return {line.strip() for fence in fences for line in fence.code.splitlines()}


class _Pieces:
    def __init__(self, limit: Limit, taken: int) -> None:
        self._limit, self._room = limit, limit.most - taken
        self._shared = taken > 0
        self._done: list[str] = []
        self._open: list[str] = []

    def add_prose(self, text: str) -> None:
        mask, start = masked(text, self._limit.most), 0
        while start < len(text):
            if self._fresh and (gap := _GAP.match(text, start, start + self._limit.most)):
                start = gap.end()
                continue
            end = self._limit.reach(text, start, self._room)
            if end == len(text):
                return self._add(text[start:])
            cut = _boundary(text, start, _break(mask, start, end, self._limit.most, self._fresh))
            if cut == start and self._fresh:  # one link or one grapheme is longer than a whole piece
                cut = _force(text, start, end)
            self._add(text[start:cut])
            self._close()
            start = cut

    def add_fence(self, fence: _Fence) -> None:
        size = self._limit.size(fence.written)
        if size <= self._room and (self._open or fence.stands_alone):
            return self._add(fence.written)
        frame = self._limit.size(f"{fence.opener}\n{fence.closer}")
        if fence.item:
            self.add_prose(fence.item.rstrip() + "\n")
        if self._room < (size if size <= self._limit.most else frame + self._limit.most // 4):
            self._close()
        code, start = fence.code, 0
        while (end := self._limit.reach(code, start, self._room - frame)) < len(code):
            if (cut := code.rfind("\n", start + 1, end + 1)) > 0:
                lines, start = code[start:cut], cut + 1
            elif self._fresh:
                cut = _force(code, start, code.rfind(" ", (start + end) // 2, end) + 1 or end)
                lines, start = code[start:cut], cut
            else:
                self._close()
                continue
            self._add(f"{fence.opener}\n{lines}{fence.closer}")
            self._close()
        self._add(f"{fence.opener}\n{code[start:]}{fence.closer}")

    def finish(self) -> list[str]:
        self._close()
        return self._done

    @property
    def _fresh(self) -> bool:
        return self._room == self._limit.most

    def _add(self, text: str) -> None:
        self._open.append(text)
        self._room -= self._limit.size(text)

    def _close(self) -> None:
        if (piece := "".join(self._open).rstrip()) or self._shared:
            self._done.append(piece)
        self._open, self._room, self._shared = [], self._limit.most, False


def _blocks(text: str, limit: Limit) -> Iterator[str | _Fence]:
    start = 0
    while opener := _OPENER.search(text, start):
        marker, item = opener["marker"], opener["item"] or ""
        depth = len(opener["lead"]) + len(item)
        closers = _CLOSER.finditer(text, opener.end())
        closer = next((c for c in closers if c["marker"].startswith(marker) and len(c["lead"]) < depth + 4), None)
        end = closer.end() if closer else len(text)
        first, last = marker + opener["info"].rstrip(), f"\n{marker}"
        if 2 * limit.size(first + last) + 10 > limit.most:  # there would be no room for the code
            yield text[start:end]
        else:
            code = text[opener.end() : closer.start() if closer else end].removesuffix("\n")
            lead = "[ >]" if ">" in opener["lead"] else r"[ \t]"
            code = re.sub(rf"(?m)^{lead}{{0,{depth}}}", "", code) if depth else code
            yield text[start : opener.start()]
            yield _Fence(text[opener.start() : end], item, first, code, last)
        start = end
    yield text[start:]


def _break(mask: str, start: int, end: int, most: int, fresh: bool) -> int:
    """The best kind of break in the second half, or else the last of any kind, or else as far as it fits."""
    last = start
    for pattern in _BREAKS:
        cuts = (found.end() for found in pattern.finditer(mask, start, end + _LOOKAHEAD))
        cut = max((cut for cut in cuts if cut <= end or (cut == end + 1 and mask[end].isspace())), default=start)
        if cut > (start + end) // 2:
            return min(cut, end)
        last = max(last, cut)
    word = _WORD.match(mask, last, last + most + 1)
    if (last > start or not fresh) and word and len(word[0]) <= most:  # it may fit whole in the next piece
        return last
    return max(mask.rfind(SPAN_START, start, end), start) if mask[end] == SPAN_REST else end


def _boundary(text: str, start: int, cut: int) -> int:
    """The last place up to `cut` that is inside no grapheme."""
    if text[max(cut - 1, start) : cut + 1].isascii():
        return cut
    from wcwidth import iter_graphemes

    *_, last = iter_graphemes(text[start : cut + 1])
    return cut + 1 - len(last)


def _force(text: str, start: int, end: int) -> int:
    """A cut that makes progress, even if one grapheme is longer than a whole piece."""
    cut = _boundary(text, start, end)
    return cut if cut > start else max(end, start + 1)
