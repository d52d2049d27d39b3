"""A run's record, and what it becomes next. No I/O happens here."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from msgspec.structs import replace

from hubbub.plugins.orchestration.pipelines.conditions import Condition
from hubbub.plugins.orchestration.pipelines.definition import Pipeline, Stage
from hubbub.plugins.orchestration.pipelines.references import Reference, descend, expand
from hubbub.schemas import InputError, Requester, RunReport, StageReport, TaskReport, Value


class Run(Value, frozen=True, kw_only=True):
    report: RunReport
    pipeline: Pipeline
    completed: tuple[str, ...] = ()
    """In the order in which they did."""
    cancelled: bool = False
    requester: Requester | None = None
    announce: bool = False
    """Its end is to be posted in its requester's chat."""

    def task_id(self, stage: str) -> str:
        undoing = self.report.stages[stage].undo is not None
        return f"{self.report.run_id}/{stage}{'/undo' * undoing}"

    @property
    def active(self) -> list[Stage]:
        """Those that have a task under way, their own or their undoing's."""
        states = self.report.stages
        return [
            stage for stage in self.pipeline.stages if "RUNNING" in (states[stage.name].status, states[stage.name].undo)
        ]

    def expanded(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        return dict(expand(inputs, partial(_look_up, self.pipeline.variables, self.report.stages)))


def _look_up(variables: Mapping[str, Any], stages: Mapping[str, StageReport], reference: Reference) -> Any:
    """All outputs of a stage that was skipped are null."""
    if reference[0] != "stages":
        return descend(variables, reference, reference)
    stage = stages[reference[1]]
    if reference[2] == "status":
        return stage.status
    return None if stage.status == "SKIPPED" else descend(stage.outputs, reference[3:], reference)


def next_state(run: Run, news: Mapping[str, TaskReport | str]) -> Run:
    """`news` has, for each active stage, its task or why it could not be submitted."""
    stages, completed = dict(run.report.stages), [*run.completed]
    for name, task in sorted(news.items(), key=lambda pair: 0 if isinstance(pair[1], str) else pair[1].changed_at):
        before, stages[name] = stages[name], _heard(stages[name], task)
        completed += [name] * (before.status == "RUNNING" and stages[name].status == "COMPLETED")
    _open_stages(run, stages)
    statuses = {stage.status for stage in stages.values()}
    failed = not run.cancelled and bool(statuses & {"FAILED", "CANCELLED"})
    if failed or run.cancelled:
        stages |= {name: replace(s, status="CANCELLED") for name, s in stages.items() if s.status == "PENDING"}
    busy = "RUNNING" in statuses or any(stage.undo == "RUNNING" for stage in stages.values())
    undoable = {stage.name for stage in run.pipeline.stages if stage.undo and not stages[stage.name].undo}
    if failed and not busy and (last := next((name for name in reversed(completed) if name in undoable), None)):
        stages[last], busy = replace(stages[last], undo="RUNNING"), True
    report = replace(run.report, stages=stages)
    if not busy:
        report = replace(report, status="CANCELLED" if run.cancelled else "FAILED" if failed else "COMPLETED")
    return replace(run, report=report, completed=tuple(completed))


def _heard(stage: StageReport, task: TaskReport | str) -> StageReport:
    status = "FAILED" if isinstance(task, str) else "RUNNING" if task.is_open else task.status
    error = task if isinstance(task, str) else task.error
    if stage.undo:
        return replace(stage, undo=status, error=error and f"undo: {error}")
    if isinstance(task, str):
        return replace(stage, status=status, error=error)
    return replace(stage, status=status, error=error, outputs=task.outputs, attempts=task.attempts)


def _open_stages(run: Run, stages: dict[str, StageReport]) -> None:
    """Start or skip each stage whose turn has come. After a failure none does, and those under way may finish."""
    look_up = partial(_look_up, run.pipeline.variables, stages)
    halted = run.cancelled or any(stage.status in ("FAILED", "CANCELLED") for stage in stages.values())
    waiting = [] if halted else [stage for stage in run.pipeline.stages if stages[stage.name].status == "PENDING"]
    while ready := [
        s for s in waiting if all(stages[name].status in ("COMPLETED", "SKIPPED") for name in s.depends_on)
    ]:
        for stage in ready:
            try:
                wanted = stage.when if isinstance(stage.when, bool) else Condition(stage.when).holds(look_up)
            except InputError as error:
                stages[stage.name] = StageReport(status="FAILED", error=str(error))
                return
            stages[stage.name] = StageReport(status="RUNNING" if wanted else "SKIPPED")
        waiting = [stage for stage in waiting if stages[stage.name].status == "PENDING"]
