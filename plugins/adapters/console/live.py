"""The screen on a real terminal: Markdown, redrawn as it streams."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from markdown_it import MarkdownIt
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.markdown import Markdown
from rich.segment import SegmentLines
from rich.spinner import Spinner
from rich.text import Text

from hubbub.kernel.cli import printable
from hubbub.plugins.adapters.console.screen import Screen, one_line


class LiveScreen(Screen):
    streams = True

    def __init__(self) -> None:
        self._console = Console(soft_wrap=True)  # for log lines, which pass through it while it is busy
        self._text = ""
        self._live: Live | None = None
        self._spinner = Spinner("dots", style="dim")

    def say(self, text: str, *, final: bool) -> None:
        self._text = ""
        self._print(_markdown(text), "")

    def note(self, text: str) -> None:
        self._print(Text(one_line(text), style="dim"))

    def problem(self, text: str) -> None:
        self._print(Text(one_line(text), style="red"), "")

    def stopped(self) -> None:
        """What was written so far stays, since it may be all that the reader wanted."""
        if self._text:
            self.say(self._text, final=False)
        self._print(Text("Stopped.", style="dim"), "")

    @contextmanager
    def busy(self) -> Iterator[None]:
        self._text = ""
        self._live = Live(
            console=self._console,
            get_renderable=self._frame,
            transient=True,
            refresh_per_second=15,
            redirect_stderr=sys.stderr.isatty(),
        )
        with self._live:
            try:
                yield
            finally:
                self._text, self._live = "", None

    def draft(self, text: str) -> None:
        self._text = text

    def _print(self, *blocks: RenderableType) -> None:
        if self._live:
            self._live.refresh()  # or its last frame is drawn again below, and pushes this off the screen
        self._console.print(Group(*blocks), soft_wrap=False)

    def _frame(self) -> RenderableType:
        """Only the last screenful, since lines that have scrolled away cannot be redrawn."""
        lines = self._console.render_lines(_markdown(self._text), pad=False) if self._text else []
        return Group(SegmentLines(lines[-max(self._console.height - 2, 1) :], new_lines=True), self._spinner)


def _markdown(text: str) -> Markdown:
    """As chats show it: a line break is kept, and what looks like HTML is text."""
    rendered = Markdown("", hyperlinks=False)
    parser = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
    rendered.parsed = parser.parse(printable(text))
    for token in (child for block in rendered.parsed for child in block.children or ()):
        if token.type == "softbreak":
            token.type = "hardbreak"
    return rendered
