"""The screen on a real terminal: Markdown, redrawn as it streams."""

from markdown_it import MarkdownIt
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.markdown import Markdown
from rich.segment import SegmentLines
from rich.spinner import Spinner
from rich.text import Text

from hubbub.plugins.adapters.console.screen import Screen, printable


class LiveScreen(Screen):
    streams = True

    def __init__(self) -> None:
        self._console = Console()
        self._live: Live | None = None
        self._text = ""
        self._spinner = Spinner("dots", style="dim")

    def say(self, text: str, *, final: bool) -> None:
        self._text = ""
        if final:
            self.clear()
        self._console.print(_markdown(text), "")

    def note(self, text: str) -> None:
        self._console.print(Text(printable(" ".join(text.split())), style="dim"))

    def draft(self, text: str) -> None:
        self._text = text
        if not self._live:
            self._live = Live(console=self._console, get_renderable=self._frame, transient=True, refresh_per_second=15)
            self._live.start()

    def clear(self) -> None:
        self._text = ""
        if self._live:
            self._live.stop()
            self._live = None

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
