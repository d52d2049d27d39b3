"""Where Markdown code ends. Markup inside it is an example, and stays."""

import re
from dataclasses import dataclass

from hubbub.plugins.models.tool_protocol.reading.cursor import BLANKS, Cursor

_MARK = re.compile(r"[`~\n]")
_RUN = re.compile(r"`++|~++")
_SPAN_MARK = re.compile(r"[`\n]")


@dataclass(slots=True)
class Fence:
    ticks: str
    _first_line: bool = True
    _line_is_blank: bool = False

    def step(self, cursor: Cursor) -> bool:
        """Passes some of the block; true once it has ended."""
        start = cursor.pos
        cursor.seek(_MARK)
        if cursor.pos > start:
            self._line_is_blank &= cursor.text[start : cursor.pos].isspace()
        elif cursor.accept("\n"):
            self._first_line, self._line_is_blank = False, True
        else:
            if cursor.take(_RUN).startswith(self.ticks) and self._closes(cursor.fork()):
                return True
            self._line_is_blank = False
        return False

    def _closes(self, after: Cursor) -> bool:
        if self._first_line or (self._line_is_blank and not after.peek().isalnum()):
            return True
        after.take(BLANKS)
        return after.peek() in "\r\n<"


def span_end(cursor: Cursor, ticks: str) -> bool:
    """Moves past the backticks that close an inline span, or else to the end of the line."""
    while (mark := cursor.seek(_SPAN_MARK)) and mark[0] == "`":
        if cursor.take(_RUN) == ticks:
            return True
    if not mark:
        cursor.wait()
    return False
