"""Reading a model's text, whole or as a stream."""

from dataclasses import dataclass

from hubbub.plugins.models.tool_protocol.reading.calls import ReadCall, Tools
from hubbub.plugins.models.tool_protocol.reading.cursor import Cursor
from hubbub.plugins.models.tool_protocol.reading.scanner import Scanner

_SHORT = 128
_GROWTH = 1.25


@dataclass(frozen=True)
class Reading:
    text: str
    """What people may see, stripped."""
    calls: tuple[ReadCall, ...]
    began_in_reasoning: bool
    """Only a closing tag gave it away."""


def read(raw: str, tools: Tools, *, truncated: bool = False) -> Reading:
    """The visible text and the calls in a model's output. `truncated` says that a token limit ended it."""
    reader = Reader(tools)
    reader.feed(raw)
    return reader.finish(truncated=truncated)


class Reader:
    """`read` for a stream. The result does not depend on how the text was cut into pieces."""

    def __init__(self, tools: Tools) -> None:
        self._scanner = Scanner(tools)
        self._unread: list[str] = []
        self._size = 0
        self._scan_at = 1

    def feed(self, piece: str) -> None:
        if not self._scanner.stopped:
            self._unread.append(piece)
            self._size += len(piece)

    def shown(self) -> str:
        """The visible text so far, less whatever may yet prove to be markup or a call."""
        self._catch_up()
        return self._scanner.page.text()

    @property
    def began_in_reasoning(self) -> bool:
        self._catch_up()
        return self._scanner.began_in_reasoning

    def finish(self, *, truncated: bool = False) -> Reading:
        scanner = self._scanner
        self._scan(final=True, truncated=truncated)
        calls = scanner.calls if truncated else scanner.calls + self._calls_that_end_reasoning()
        return Reading(scanner.page.text(), tuple(calls), scanner.began_in_reasoning)

    def _catch_up(self) -> None:
        if self._size >= self._scan_at:
            self._scan(final=False)

    def _scan(self, *, final: bool, truncated: bool = False) -> None:
        cursor = Cursor("".join(self._unread), 0, final, truncated)
        self._scanner.scan(cursor)
        rest = cursor.text[cursor.pos :]
        self._unread, self._size = [rest], len(rest)
        # An unfinished call is read again from its start, so a long one waits to grow by a share: linear in all.
        self._scan_at = len(rest) + 1 if len(rest) < _SHORT else int(len(rest) * _GROWTH)

    def _calls_that_end_reasoning(self) -> list[ReadCall]:
        """Reasoning that was never closed still makes the calls that it ends with."""
        hidden = self._scanner.hidden
        if not hidden or not hidden.from_first_call:
            return []
        scanner = Scanner(self._scanner.tools)
        scanner.scan(Cursor("".join(hidden.from_first_call)))
        return [] if scanner.page else scanner.calls
