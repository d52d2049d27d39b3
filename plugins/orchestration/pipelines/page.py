"""The dashboard's page of pipeline runs, each as a graph."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import trio

from hubbub.plugins.common import paging
from hubbub.plugins.orchestration.pipelines.run import Run
from hubbub.plugins.orchestration.pipelines.service import RUNS, Runs
from hubbub.schemas import InputError, Page, Phrase, Pipelines, RunReport
from hubbub.schemas import pages as ui

_STAGES = Phrase("Stages", "阶段")


@dataclass(frozen=True)
class PipelinesPage(Page):
    name = "pipelines"
    title = Phrase("Pipelines", "流水线")
    section = "work"
    refresh_seconds = 2

    runs: Runs
    nursery: trio.Nursery
    _opened: Pipelines
    _followed: set[str] = field(default_factory=set, init=False)

    async def show(self, visit: ui.Visit) -> Sequence[ui.Widget]:
        if visit["run"]:
            if not (stored := await self.runs.get(visit["run"])):
                raise InputError(paging.GONE)
            return self._run(stored.value, visit)
        found, more = await paging.scanned(self.runs.store, RUNS, (), visit, reverse=True)
        rows: list[list[ui.Cell]] = [
            [
                ui.When(report.created_at),
                ui.Goto(report.name, {"run": report.run_id}),
                paging.badge(report.status),
                f"{sum(stage.status == 'COMPLETED' for stage in report.stages.values())} / {len(report.stages)}",
                self._buttons(report),
            ]
            for report in (stored.value.report for stored in found)
        ]
        empty = Phrase(
            "No run yet. `hubbub pipeline run FILE` starts one.",
            "还没有运行记录。可用 `hubbub pipeline run FILE` 启动。",
        )
        return [ui.Listing("", [paging.TIME, paging.NAME, paging.STATUS, _STAGES, ""], rows, empty, more)]

    def _run(self, run: Run, visit: ui.Visit) -> Sequence[ui.Widget]:
        report, stages = run.report, run.pipeline.stages
        badges = {name: paging.badge(state.status) for name, state in report.stages.items()}
        vertices = [ui.Vertex(name, name, badge.text, badge.tone) for name, badge in badges.items()]
        edges = [ui.Edge(need, stage.name) for stage in stages for need in stage.depends_on]
        shown, more = paging.sliced([*report.stages.items()], visit)
        rows: list[list[ui.Cell]] = [
            [
                name
                if state.status in ("PENDING", "SKIPPED")
                else ui.Goto(name, {"task": run.task_id(name)}, "dispatched"),
                [badges[name], paging.short(state.error)],
            ]
            for name, state in shown
        ]
        return [
            ui.Toolbar([paging.BACK, paging.badge(report.status), self._buttons(report)]),
            ui.Diagram(report.name, vertices, edges),
            ui.Listing(_STAGES, [paging.NAME, paging.STATUS], rows, more=more),
        ]

    def _buttons(self, report: RunReport) -> list[ui.Act]:
        which = {"run": report.run_id}
        if report.status != "RUNNING":
            return [ui.Act(Phrase("Run again", "重新运行"), "again", which)]
        resume = [ui.Act(Phrase("Take to its end", "接管并跑完"), "follow", which)] * (
            report.run_id not in self._followed
        )
        return [*resume, ui.Act(paging.CANCEL, "cancel", which, tone="bad")]

    async def act(self, visit: ui.Visit, deed: ui.Deed) -> ui.Done:
        """A command's run moves only while some process follows it, and so does its undoing."""
        run_id = deed["run"]
        if deed.action != "follow":
            run_id = (await (self.runs.again if deed.action == "again" else self.runs.cancel)(run_id)).run_id
        if run_id not in self._followed:
            self._followed.add(run_id)
            self.nursery.start_soon(self._follow, run_id)
        return ui.Done(query={"run": run_id})

    async def _follow(self, run_id: str) -> None:
        try:
            with suppress(InputError):
                await self.runs.follow(run_id)
        finally:
            self._followed.discard(run_id)
