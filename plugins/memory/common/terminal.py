"""What the commands `history` and `knowledge` share."""

import os
import re
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from hubbub.kernel.cli import Options, run_until_stopped

INTERRUPTED = 130
MAX_LINE = 2**20

_CONTROLS = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f]")


def serve(options: Options, plugin: str, work: Callable[..., Awaitable[None]], *services: type) -> None:
    """Call `work` with these services. If the agent lacks their plugin, it is enabled for this command."""
    from hubbub.schemas import InputError

    app = options.load()
    try:
        running = app.running(*services)
    except InputError:
        app = options.load(enable=[plugin])
        running = app.running(*services)
        click.echo(f'For the agent to use this in its chats, add "{plugin}" to its `plugins`.', err=True)

    async def started() -> None:
        async with running:
            await work(*[await app.get(service) for service in services])

    if not run_until_stopped(started):
        sys.exit(INTERRUPTED)


def text_of(argument: str) -> str:
    """Under an ASCII locale, an argument's other bytes arrive escaped."""
    return argument.encode(errors="surrogateescape").decode(errors="replace").strip()


def typed(_: click.Context, __: click.Parameter, given: Any) -> Any:
    """A callback for an option whose value, or each of whose values, is a name."""
    names = [*map(text_of, given if isinstance(given, tuple) else [given] * (given is not None))]
    if not all(names):
        raise click.BadParameter("it is empty")
    return tuple(names) if isinstance(given, tuple) else next(iter(names), "")


async def inputs(words: Sequence[str]) -> AsyncIterator[str]:
    """The words as one input, or for `-` each line of standard input, an empty one too."""
    import trio

    from hubbub.kernel import encoding_of

    if [*words] != ["-"]:
        yield text_of(" ".join(words))
        return
    # Unbuffered, so that a thread that is left waiting holds no lock when the program ends.
    rest = b""
    while True:
        data = await trio.to_thread.run_sync(os.read, 0, 2**16, abandon_on_cancel=True)
        *lines, rest = (rest + data).split(b"\n")
        rest = rest[:MAX_LINE]
        for line in lines if data or not rest else [rest]:
            yield line.decode(encoding_of(line) or "utf-8", "replace").strip("\ufeff \t\r")
        if not data:
            return


def printable(text: str) -> str:
    """Other people's text must not drive the terminal."""
    return _CONTROLS.sub(" ", text)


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
