"""`hubbub pipeline`."""

import json
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hubbub.kernel.cli import Options, common_options, printable
from hubbub.plugins.orchestration.common import assignments

if TYPE_CHECKING:
    from hubbub.schemas import Pipelines, RunReport

_file = click.argument("file", type=click.Path(path_type=Path))
_variables = click.option(
    "--var", "variables", multiple=True, metavar="K=V", help="A variable: NAME=TEXT, or NAME:=JSON."
)


@click.group()
def pipeline() -> None:
    """Run pipelines of agents' actions."""


@pipeline.command()
@_file
@_variables
@click.option(
    "--fresh", is_flag=True, help="Start anew, though a run with this file and these variables is unfinished."
)
@common_options
def run(options: Options, file: Path, variables: Sequence[str], fresh: bool) -> None:
    """Run a pipeline, or go on with its unfinished run."""
    values = assignments(variables, "--var")

    async def begin(pipelines: "Pipelines") -> str:
        report = await pipelines.start(file, values, fresh=fresh)
        begun = any(stage.status != "PENDING" for stage in report.stages.values())
        click.echo(
            f"Going on with the run {report.run_id}. --fresh starts anew." if begun else f"Run {report.run_id}",
            err=True,
        )
        return report.run_id

    _follow(options, begin)


@pipeline.command()
@click.argument("run_id")
@common_options
def resume(options: Options, run_id: str) -> None:
    """Go on with a run, or print one that has ended."""

    async def begin(_: "Pipelines") -> str:
        return run_id

    _follow(options, begin)


@pipeline.command()
@_file
@_variables
@common_options
def check(options: Options, file: Path, variables: Sequence[str]) -> None:
    """Report a pipeline's faults, or the order of its stages. Nothing runs."""
    values = assignments(variables, "--var")

    async def work(pipelines: "Pipelines") -> None:
        levels = await pipelines.check(file, values)
        options.show({"stages": levels}, "\n".join(f"{n}. {', '.join(names)}" for n, names in enumerate(levels, 1)))

    _serve(options, work)


@pipeline.command()
@click.argument("run_id")
@common_options
def cancel(options: Options, run_id: str) -> None:
    """Stop a run and its stages. Nothing is undone."""

    async def work(pipelines: "Pipelines") -> None:
        report = await pipelines.cancel(run_id)
        options.show(report, _headline(report))

    _serve(options, work)


@pipeline.command("list")
@click.option("--top", type=click.IntRange(1, 100_000), default=20, help="How many [20].")
@common_options
def list_runs(options: Options, top: int) -> None:
    """List the newest runs."""

    async def work(pipelines: "Pipelines") -> None:
        for report in await pipelines.recent(top):
            options.show(report, _headline(report))

    _serve(options, work)


def _serve(options: Options, work: Callable[["Pipelines"], Awaitable[None]]) -> None:
    """Its stages name their own agents."""
    from hubbub.schemas import Pipelines

    replace(options, agent=None).serve("pipelines", work, Pipelines, advise=False)


def _follow(options: Options, begin: Callable[["Pipelines"], Awaitable[str]]) -> None:
    from hubbub.plugins.orchestration.pipelines.progress import progress, remarks

    ended: list[RunReport] = []

    async def work(pipelines: "Pipelines") -> None:
        run_id = await begin(pipelines)
        with progress() as show:
            ended.append(await pipelines.follow(run_id, show))

    _serve(options, work)
    lines = [_headline(report := ended[0])]
    for name, stage in report.stages.items():
        lines.append(f"\n{name}: {stage.status}  {remarks(stage)}".rstrip())
        for key, value in stage.outputs.items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            lines.append(f"  {key}: " + text.replace("\n", "\n    "))
    options.show(report, printable("\n".join(lines)))
    if report.status != "COMPLETED":
        sys.exit(1)


def _headline(report: "RunReport") -> str:
    return printable(f"{report.run_id}  {report.status:9}  {report.name}")
