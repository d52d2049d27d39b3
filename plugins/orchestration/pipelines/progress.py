"""A run's progress on standard error: a table that redraws in a terminal, and elsewhere a line for each change."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click
from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from hubbub.kernel.cli import printable
from hubbub.schemas import RunReport, StageReport

_COLOURS = {"PENDING": "dim", "COMPLETED": "green", "FAILED": "red", "SKIPPED": "yellow", "CANCELLED": "yellow"}


def remarks(stage: StageReport) -> str:
    tries, undo = f"try {stage.attempts}" * (stage.attempts > 1), f"undo {stage.undo}" if stage.undo else ""
    return printable("  ".join(filter(None, [tries, undo, " ".join(stage.error.split())])))


@contextmanager
def progress() -> Iterator[Callable[[RunReport], None]]:
    if not sys.stderr.isatty():
        said: dict[str, str] = {}

        def tell(report: RunReport) -> None:
            for name, stage in report.stages.items():
                line = f"{name}: {stage.status}  {remarks(stage)}".rstrip()
                if stage.status != "PENDING" and said.get(name) != line:
                    said[name] = line
                    click.echo(line, err=True)

        yield tell
        return
    with Live(console=(console := Console(stderr=True)), transient=True, redirect_stdout=False) as live:
        yield lambda report: live.update(_table(report, console.height - 2))


def _table(report: RunReport, rows: int) -> Table:
    """If not all stages fit, those under way come first."""
    ended = sum(stage.status not in ("PENDING", "RUNNING") for stage in report.stages.values())
    table, stages = Table.grid(padding=(0, 2)), [*report.stages.items()]
    table.add_row(Text(printable(report.name), "bold"), f"{ended} of {len(stages)}")
    for name, stage in (
        stages if len(stages) <= rows else sorted(stages, key=lambda pair: pair[1].status != "RUNNING")[:rows]
    ):
        status = (
            Text(stage.status, _COLOURS[stage.status]) if stage.status in _COLOURS else Spinner("dots", stage.status)
        )
        table.add_row(Text(name), status, Text(remarks(stage), no_wrap=True))
    return table
