"""`hubbub tasks`."""

import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING

import click

from hubbub.kernel.cli import Options, common_options, printable
from hubbub.plugins.orchestration.common import assignments

if TYPE_CHECKING:
    from hubbub.schemas import Dispatcher, TaskReport

_Work = Callable[["Dispatcher"], Awaitable[Sequence["TaskReport"]]]
_ids = click.argument("task_ids", nargs=-1, required=True)


@click.group()
def tasks() -> None:
    """Give agents tasks, and follow them."""


@tasks.command()
@click.argument("action")
@click.option("--input", "inputs", multiple=True, metavar="K=V", help="An input: NAME=TEXT, or NAME:=JSON.")
@click.option("--id", "task_id", default="", help="The same task under the same id is taken once.")
@click.option("--priority", type=int, default=5, help="0 to 9, and 9 goes first [5].")
@click.option("--timeout", type=float, metavar="SECONDS", help="For each attempt.")
@click.option("--retries", type=int, help="How often to try again after a failure.")
@click.option("--callback", default="", metavar="URL", help="Post the task there once it has ended.")
@click.option("--wait", is_flag=True, help="Wait for its end. With no bot running, run it here.")
@common_options
def submit(
    options: Options,
    action: str,
    inputs: Sequence[str],
    task_id: str,
    priority: int,
    timeout: float | None,
    retries: int | None,
    callback: str,
    wait: bool,
) -> None:
    """Add a task. Without --agent, any agent that has the action may take it."""
    from hubbub.schemas import Conflict, InputError, Submission

    submission = Submission(
        task_id=task_id,
        agent_name=options.agent or "",
        task_type=action,
        priority=priority,
        input_data=assignments(inputs, "--input"),
        callback_url=callback,
        timeout_seconds=timeout,
        retries=retries,
    )

    async def work(dispatcher: "Dispatcher") -> Sequence["TaskReport"]:
        try:
            report = await dispatcher.submit(submission)
        except Conflict as error:
            raise InputError(str(error)) from None
        return await dispatcher.gather([report.task_id]) if wait else [report]

    _show(options, work, must_complete=wait)


@tasks.command()
@_ids
@click.option("--timeout", type=click.FloatRange(0), metavar="SECONDS", help="Give up after so long.")
@common_options
def gather(options: Options, task_ids: Sequence[str], timeout: float | None) -> None:
    """Wait for tasks, and print their results. With no bot running, run them here."""
    _show(options, lambda dispatcher: dispatcher.gather(task_ids, timeout), must_complete=True)


@tasks.command()
@_ids
@common_options
def show(options: Options, task_ids: Sequence[str]) -> None:
    """Print tasks as they stand."""
    from hubbub.schemas import InputError

    async def work(dispatcher: "Dispatcher") -> Sequence["TaskReport"]:
        found = {task_id: await dispatcher.get(task_id) for task_id in task_ids}
        if missing := [task_id for task_id, report in found.items() if not report]:
            raise InputError(f"there is no task {missing[0]!r}.")
        return [*filter(None, found.values())]

    _show(options, work)


@tasks.command("list")
@click.option("--dead", is_flag=True, help="Only the dead letters: tasks that used up their tries.")
@click.option("--top", type=click.IntRange(1, 100_000), default=20, help="How many [20].")
@common_options
def list_tasks(options: Options, dead: bool, top: int) -> None:
    """List the newest tasks."""
    _show(options, lambda dispatcher: dispatcher.recent(top, dead=dead), brief=True)


@tasks.command()
@_ids
@common_options
def cancel(options: Options, task_ids: Sequence[str]) -> None:
    """Stop tasks, wherever they run."""

    async def work(dispatcher: "Dispatcher") -> Sequence["TaskReport"]:
        return [await dispatcher.cancel(task_id) for task_id in task_ids]

    _show(options, work, brief=True)


@tasks.command()
@_ids
@common_options
def retry(options: Options, task_ids: Sequence[str]) -> None:
    """Give failed tasks their tries anew."""

    async def work(dispatcher: "Dispatcher") -> Sequence["TaskReport"]:
        return [await dispatcher.retry(task_id) for task_id in task_ids]

    _show(options, work, brief=True)


def _show(options: Options, work: _Work, *, must_complete: bool = False, brief: bool = False) -> None:
    import json
    from dataclasses import replace

    from hubbub.schemas import Dispatcher

    reports: list[TaskReport] = []

    async def run(dispatcher: Dispatcher) -> None:
        reports.extend(await work(dispatcher))

    replace(options, agent=None).serve("dispatcher", run, Dispatcher, advise=False)
    for report in reports:
        line = f"{report.task_id}  {report.status:9}  {report.agent_name or '*'} {report.task_type}  {report.error}"
        outputs = json.dumps(report.outputs, indent=2, ensure_ascii=False) if report.outputs and not brief else ""
        options.show(report, printable(f"{line.rstrip()}\n{outputs}".rstrip()))
    if must_complete and any(report.status != "COMPLETED" for report in reports):
        sys.exit(1)
