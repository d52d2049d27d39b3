"""What the terminal shows: replies on standard output, and progress on standard error."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import click

from hubbub.kernel.cli import printable
from hubbub.schemas import HubbubError


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


@contextmanager
def writing() -> Iterator[None]:
    """Explain a failed write. A reader that has left, as `head` does, needs no word: click exits quietly."""
    try:
        yield
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails too
        if isinstance(error, BrokenPipeError):
            raise
        raise HubbubError(f"cannot write to standard output: {error.strerror}") from None


class Screen:
    """Plain lines, for pipes. `show` gets each message, and whether it is a turn's reply."""

    streams = False

    def __init__(self, show: Callable[[str, bool], None]) -> None:
        self._show = show

    def say(self, text: str, *, final: bool) -> None:
        self._show(text, final)

    def note(self, text: str) -> None:
        click.echo(one_line(text), err=True)

    def problem(self, text: str) -> None:
        self.note(text)

    def stopped(self) -> None:
        self.note("Stopped.")

    def busy(self) -> AbstractContextManager[None]:
        """A reply is on its way. A pipe shows neither that nor drafts."""
        return nullcontext()

    def draft(self, text: str) -> None:
        """Show the reply so far, in place of the last draft."""
