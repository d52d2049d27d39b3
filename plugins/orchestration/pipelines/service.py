"""The `Pipelines`. A stage is a task whose id comes from its run's, so any process may move a run on, at any time."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
import trio
from msgspec.structs import replace

from hubbub.kernel import Instance
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.orchestration.common import OPERATOR_USER, resolve
from hubbub.plugins.orchestration.pipelines.checks import Checker, levels
from hubbub.plugins.orchestration.pipelines.definition import Pipeline, Stage, read_pipeline, refusal
from hubbub.plugins.orchestration.pipelines.notices import notice
from hubbub.plugins.orchestration.pipelines.run import Run, next_state
from hubbub.plugins.orchestration.pipelines.settings import Config
from hubbub.schemas import (
    ABSENT,
    OPERATOR,
    Batch,
    Clock,
    Conflict,
    Dispatcher,
    Erasable,
    InputError,
    Key,
    Namespace,
    Outbox,
    Provenance,
    Registry,
    Requester,
    RunReport,
    Scope,
    StageReport,
    Store,
    Stored,
    Submission,
    Table,
    TaskReport,
    new_id,
)

LOOK_SECONDS = 1.0

NAMESPACE = Namespace("pipelines")
RUNS = Table("pipelines", "runs", Run, personal=True)  # (run,)
UNFINISHED = Table("pipelines", "unfinished", str)  # (digest of stages and variables,): a command's last run
ASKED = Table("pipelines", "asked", bool, personal=True)  # (user, run): a chat's, while it is open

_OPERATORS = Provenance(Scope("user", OPERATOR_USER), (OPERATOR_USER,))


@dataclass
class Runs(Erasable):
    config: Config
    instance: Instance
    store: Store
    dispatcher: Dispatcher
    registry: Registry
    outbox: Outbox | None
    clock: Clock

    async def check(self, file: Path, variables: Mapping[str, Any]) -> Sequence[Sequence[str]]:
        return levels(await self._checked(file, variables))

    async def start(self, file: Path, variables: Mapping[str, Any], *, fresh: bool = False) -> RunReport:
        pipeline = await self._checked(file, variables)
        digest = sha256(msgspec.json.encode(pipeline, order="sorted")).hexdigest()
        while True:
            known = await self.store.get(UNFINISHED, (digest,))
            stored = await self.get(known.value) if known and not fresh else None
            if stored and stored.value.report.status == "RUNNING" and not stored.value.cancelled:
                return stored.value.report
            run = Run(report=self._begun(new_id(), pipeline), pipeline=pipeline)
            (batch := Batch()).expect(UNFINISHED, (digest,), known.version if known else ABSENT)
            batch.put(UNFINISHED, (digest,), run.report.run_id, expires=self._expiry())
            if await self._save(run, ABSENT, batch):
                return run.report

    async def start_for(self, requester: Requester, run_id: str, file: Path, variables: Mapping[str, Any]) -> None:
        """Once for each id. A serving process takes it to its end."""
        if await self.get(run_id):
            return
        pipeline, most = await self._checked(file, variables), self.config.max_open_per_sender
        run = Run(report=self._begun(run_id, pipeline), pipeline=pipeline, requester=requester)
        if len(await self.store.scan(ASKED, _asked(run)[:1], limit=most, audience=OPERATOR)) >= most:
            raise InputError(f"the sender has {most} pipelines running, the most allowed")
        await self._save(run, ABSENT)

    async def again(self, run_id: str) -> RunReport:
        """A new run of the same stages and variables, with the same rights. Nobody in a chat is told of it."""
        old = (await self._existing(run_id)).value
        run = Run(report=self._begun(new_id(), old.pipeline), pipeline=old.pipeline, requester=old.requester)
        await self._save(run, ABSENT)
        return run.report

    async def follow(self, run_id: str, on_change: Callable[[RunReport], None] | None = None) -> RunReport:
        shown = None
        while True:
            run = await self._advance(run_id)
            if on_change and run.report != shown:
                on_change(shown := run.report)
            if run.report.status != "RUNNING":
                return run.report
            with suppress(InputError):  # a task was erased, which the next step will find
                await self.dispatcher.gather(
                    [run.task_id(stage.name) for stage in run.active], LOOK_SECONDS, first=True
                )

    async def cancel(self, run_id: str) -> RunReport:
        await self.amend(run_id, cancelled=True)
        return (await self._advance(run_id)).report

    async def amend(self, run_id: str, **changes: bool) -> bool:
        """False if it has ended."""
        while (stored := await self._existing(run_id)).value.report.status == "RUNNING":
            if await self._save(replace(stored.value, **changes), stored.version):
                return True
        return False

    async def recent(self, limit: int) -> Sequence[RunReport]:
        return [
            found.value.report for found in await self.store.scan(RUNS, limit=limit, reverse=True, audience=OPERATOR)
        ]

    async def get(self, run_id: str) -> Stored[Run] | None:
        return await self.store.get(RUNS, (run_id,), audience=OPERATOR)

    async def erase(self, user: str) -> int:
        await self.store.erase(ASKED, (), user)
        return await self.store.erase(RUNS, (), user)

    async def serve(self) -> None:
        """Move on the runs that chats asked for."""
        while True:
            for asked in await self.store.scan(ASKED, limit=10_000, audience=OPERATOR):
                with suppress(InputError):
                    await self._advance(asked.key[1])
            await trio.sleep(LOOK_SECONDS)

    async def _checked(self, file: Path, variables: Mapping[str, Any]) -> Pipeline:
        checker = Checker(read_pipeline(file, self.config.max_stages), variables, await self.registry.agents())
        if checker.faults:
            raise refusal(file, checker.faults)
        return checker.pipeline

    async def _existing(self, run_id: str) -> Stored[Run]:
        if not (stored := await self.get(run_id)):
            raise InputError(f"there is no run {run_id!r}. `hubbub pipeline list` shows the newest.")
        return stored

    def _begun(self, run_id: str, pipeline: Pipeline) -> RunReport:
        stages = {stage.name: StageReport() for stage in pipeline.stages}
        return RunReport(run_id=run_id, name=pipeline.name, stages=stages, created_at=self.clock.now())

    async def _advance(self, run_id: str) -> Run:
        """A stage is stored as running before its task is submitted, so no task is ever without its stage."""
        while (run := (stored := await self._existing(run_id)).value).report.status == "RUNNING":
            moved = next_state(run, {stage.name: await self._task(run, stage) for stage in run.active})
            if moved == run:
                break
            await self._save(moved, stored.version)
        return run

    async def _task(self, run: Run, stage: Stage) -> TaskReport | str:
        task_id = run.task_id(stage.name)
        try:
            task = await self.dispatcher.get(task_id)
            task = task or await self.dispatcher.submit(await self._submission(run, stage), run.requester)
            return await self.dispatcher.cancel(task_id) if run.cancelled else task
        except (InputError, Conflict) as error:
            return str(error)

    async def _submission(self, run: Run, stage: Stage) -> Submission:
        state = run.report.stages[stage.name]
        agent, action, inputs = stage.agent, stage.action, run.expanded(stage.inputs)
        if state.undo and (undo := stage.undo):
            agent, action, known = undo.agent or agent, undo.action, inputs | state.outputs
            taken = resolve(await self.registry.agents(), agent, action)[1].inputs.get("properties", ())
            inputs = (
                {key: known[key] for key in taken if key in known} if undo.inputs is None else run.expanded(undo.inputs)
            )
        return Submission(
            task_id=run.task_id(stage.name),
            agent_name=agent,
            task_type=action,
            input_data=inputs,
            timeout_seconds=stage.timeout_seconds,
            retries=stage.retries,
        )

    async def _save(self, run: Run, version: int, batch: Batch | None = None) -> bool:
        batch, key, ended = batch or Batch(), (run.report.run_id,), run.report.status != "RUNNING"
        batch.expect(RUNS, key, version)
        provenance = run.requester.provenance if run.requester else _OPERATORS
        batch.put(RUNS, key, run, provenance=provenance, expires=self._expiry())
        if run.requester and ended:
            batch.delete(ASKED, _asked(run))
            if run.announce and self.outbox:
                self.outbox.stage(batch, notice(run, run.requester))
        elif run.requester and self.instance.serving:
            batch.put(ASKED, _asked(run), True, provenance=provenance, expires=self._expiry())
        return await self.store.commit_each([batch]) != [None]

    def _expiry(self) -> float:
        return self.clock.now() + self.config.keep_days * DAY


def _asked(run: Run) -> Key:
    asker = run.requester and f"{run.requester.chat.adapter}:{run.requester.askers[0].id}"
    return asker or "", run.report.run_id
