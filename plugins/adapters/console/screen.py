"""What the terminal shows: replies on standard output, and progress on standard error."""

import re
from collections.abc import Callable

import click

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """A model's or a tool's text must not drive the terminal."""
    return _CONTROL.sub("", text)


class Screen:
    """Plain lines, for pipes. `show` gets each message, and whether it is a turn's reply."""

    streams = False

    def __init__(self, show: Callable[[str, bool], None]) -> None:
        self._show = show

    def say(self, text: str, *, final: bool) -> None:
        self._show(text, final)

    def note(self, text: str) -> None:
        click.echo(printable(" ".join(text.split())), err=True)

    def draft(self, text: str) -> None:
        """Show the reply so far; with no text, that one is on its way. A pipe shows neither."""

    def clear(self) -> None:
        """Take the draft away."""
