"""What the commands `history` and `knowledge` share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from hubbub.kernel.cli import text_of


def typed(_: click.Context, __: click.Parameter, given: Any) -> Any:
    """A callback for an option whose value, or each of whose values, is a name."""
    names = [*map(text_of, given if isinstance(given, tuple) else [given] * (given is not None))]
    if not all(names):
        raise click.BadParameter("it is empty")
    return tuple(names) if isinstance(given, tuple) else next(iter(names), "")


@contextmanager
def bar(what: str, total: int | None = None) -> Iterator[Callable[[int], object]]:
    """On standard error, if that is a terminal. It shows once there is progress."""
    if not sys.stderr.isatty():
        yield int
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = what, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    progress = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = progress.add_task(what, total=total)

    def advance(count: int) -> None:
        progress.start()
        progress.advance(task, count)

    try:
        yield advance
    finally:
        progress.stop()
