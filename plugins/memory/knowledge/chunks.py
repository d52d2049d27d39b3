"""Cutting a text into parents, which are read, and their children, which are searched."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_HEADING = re.compile(r"(#{1,6})[ \t]+(\S.*)")
_FENCE = re.compile(r" {0,3}(```|~~~)")
_LINES = re.compile(r"[^\n\f]*[\n\f]|[^\n\f]+")
_SEAMS = tuple(map(re.compile, (r"(?<=\n\n)", r"(?<=\n)", r"(?<=[.!?] )|(?<=[。！？；])", r"(?<=[ ，、])")))
_MOST_CHARACTERS = 4  # in a token


@dataclass(frozen=True)
class Parent:
    section: str
    page: int | None
    children: tuple[str, ...]

    @property
    def text(self) -> str:
        return "".join(self.children)


def tokens(text: str) -> float:
    """An estimate: four ASCII characters make one, and so does a Chinese one."""
    return len(text) / _MOST_CHARACTERS + (len(text.encode()) - len(text)) * 3 / 8


def opening(text: str, limit: float) -> str:
    """As much of its start as fits."""
    return next(iter(_packed(text[: int(limit + 1) * _MOST_CHARACTERS], max(limit, 2), even=False)), "")


def chunked(text: str, parent_tokens: int, child_tokens: int) -> list[Parent]:
    """No parent crosses a heading or a page."""
    return [
        Parent(section, page, tuple(_packed(parent, child_tokens)))
        for section, page, body in _sections(text)
        for parent in _packed(body, parent_tokens)
        if parent.strip()
    ]


def _sections(text: str) -> Iterator[tuple[str, int | None, str]]:
    page, fence, has_body = 1 if "\f" in text else None, "", False
    headings: dict[int, str] = {}
    lines: list[str] = []
    for line in _LINES.findall(text):
        if mark := _FENCE.match(line):
            fence = "" if mark[1] == fence else fence or mark[1]
        if heading := None if fence else _HEADING.match(line):
            if has_body:
                yield " > ".join(headings.values()), page, "".join(lines)
                lines, has_body = [], False
            level = len(heading[1])
            headings = {above: name for above, name in headings.items() if above < level}
            headings[level] = heading[2].strip()[:100]
        has_body = has_body or bool(not heading and line.strip())
        lines.append(line)
        if page and line.endswith("\f"):
            yield " > ".join(headings.values()), page, "".join(lines)
            lines, has_body, page = [], False, page + 1
    yield " > ".join(headings.values()), page, "".join(lines)


def _packed(text: str, limit: float, *, even: bool = True) -> Iterator[str]:
    """Pieces that join to the text again. If `even`, the last is no mere scrap."""
    total = tokens(text)
    enough = total / -(-total // limit) if even and total else limit
    held, size = "", 0.0
    for piece in _pieces(text, limit, 0):
        more = tokens(piece)
        if held and (size + more > limit or size >= enough):
            yield held
            held, size = "", 0.0
        held, size = held + piece, size + more
    if held:
        yield held


def _pieces(text: str, limit: float, depth: int) -> Iterator[str]:
    """Cut at the widest seams that make each fit."""
    if tokens(text) <= limit:
        yield text
    elif depth == len(_SEAMS):
        step = int(limit / 1.4)  # the heaviest characters count for that much
        yield from (text[start : start + step] for start in range(0, len(text), step))
    else:
        for piece in _SEAMS[depth].split(text):
            yield from _pieces(piece, limit, depth + 1)
