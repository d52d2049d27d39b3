"""`hubbub ask` and `hubbub chat`."""

import sys
from functools import partial
from typing import TYPE_CHECKING

import click

from hubbub.kernel.cli import Options, common_options, run_to_end

if TYPE_CHECKING:
    from hubbub.kernel import App


def _load(options: Options, *, reads: bool) -> "App":
    """Whoever is at the terminal can edit the config, and so is an owner."""
    from hubbub.schemas import InputError

    if not sys.stdout:
        raise InputError("standard output is closed. To discard it, redirect it to /dev/null.")
    if reads and not sys.stdin:
        raise InputError("standard input is closed, so there is nothing to read.")
    return options.load(enable=["console"], owners=["console:owner"])


@click.command()
@click.argument("text", nargs=-1, required=True)
@common_options
def ask(options: Options, text: tuple[str, ...]) -> None:
    """Run one task as an owner. With `-`, run one for each line of input."""
    from hubbub.plugins.adapters.console.tasks import run_tasks
    from hubbub.schemas import InputError

    if not (task := " ".join(text).strip()):
        raise InputError("the task is empty. Give its text, or `-` to read tasks from standard input.")
    failed: list[str] = []
    run_to_end(partial(run_tasks, _load(options, reads=task == "-"), options, task, failed))
    sys.exit(bool(failed))


@click.command()
@common_options
def chat(options: Options) -> None:
    """Talk to an agent in the terminal."""
    from hubbub.plugins.adapters.console.conversation import converse

    failed: list[str] = []
    run_to_end(partial(converse, _load(options, reads=True), options, failed))
    sys.exit(bool(failed) and not sys.stdin.isatty())
