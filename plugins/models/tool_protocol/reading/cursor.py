"""A place in a text that may still be growing.

Whatever depends on text that has not arrived raises `Pending`. So a parser written on a cursor decides nothing
that it would take back, and gives one result however the text was chunked.
"""

import re
from dataclasses import dataclass

SPACE = re.compile(r"\s*+")
BLANKS = re.compile(r"[ \t]*+")
LINE = re.compile(r"[^\n]*+")


class Pending(Exception):
    """The answer depends on text that is still to come."""


class Unreadable(ValueError):
    """Why something could not be read, in words for the model."""


class CutOff(Unreadable):
    def __init__(self) -> None:
        super().__init__("the text was cut off before it was complete")


class TooDeep(Unreadable):
    """Nested beyond the limit."""


@dataclass(slots=True)
class Cursor:
    text: str
    pos: int = 0
    final: bool = True
    """No more text will come."""
    truncated: bool = False
    """The model was stopped before it had finished. A stream learns this last, so ask only at the end of the text."""

    def fork(self, pos: int | None = None) -> "Cursor":
        """A second cursor, to look ahead with."""
        return Cursor(self.text, self.pos if pos is None else pos, self.final, self.truncated)

    def wait(self) -> None:
        """Called at the end of the text: returns only if that is the real end."""
        if not self.final:
            raise Pending

    def peek(self, count: int = 1) -> str:
        if self.pos + count > len(self.text):
            self.wait()
        return self.text[self.pos : self.pos + count]

    def accept(self, literal: str) -> bool:
        found = self.text[self.pos : self.pos + len(literal)]
        if found == literal:
            self.pos += len(literal)
            return True
        if literal.startswith(found):
            self.wait()
        return False

    def take(self, run: re.Pattern[str]) -> str:
        """Passes a run of characters, which may be empty."""
        found = run.match(self.text, self.pos)
        taken = found[0] if found else ""
        if self.pos + len(taken) == len(self.text):
            self.wait()
        self.pos += len(taken)
        return taken

    def seek(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Moves to the start of the next match, or to the end of what has arrived."""
        found = pattern.search(self.text, self.pos)
        self.pos = found.start() if found else len(self.text)
        return found

    def expected(self, what: str) -> Unreadable:
        found = self.peek(20)
        at_end = len(found) < 20 and not found.strip()
        return CutOff() if at_end else Unreadable(f"expected {what}, but found {found!r}")
