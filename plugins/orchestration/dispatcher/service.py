"""The `Dispatcher`: what may be submitted, and asking after it."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

import msgspec
import trio
from msgspec.structs import replace

from hubbub.plugins.common.spans import DAY
from hubbub.plugins.orchestration.common import MAX_DEPTH, OPERATOR_USER, depth_of, resolve
from hubbub.plugins.orchestration.dispatcher import life
from hubbub.plugins.orchestration.dispatcher.callbacks import checked_url
from hubbub.plugins.orchestration.dispatcher.life import Entry
from hubbub.plugins.orchestration.dispatcher.records import BY_AGE, DEAD, Records
from hubbub.schemas import (
    Chat,
    Conflict,
    InputError,
    Provenance,
    Registry,
    Requester,
    Scope,
    Sender,
    Stored,
    Submission,
    Task,
    TaskReport,
    new_id,
)

POLL_SECONDS = 0.5  # how soon a change is seen of which no event came
MAX_ID = 300
MAX_RETRIES = 1000
MAX_TIMEOUT_SECONDS = 30 * DAY


@dataclass
class Desk:
    records: Records
    registry: Registry
    awaited: Counter[str] = field(default_factory=Counter, init=False)

    async def submit(self, submission: Submission, requester: Requester | None = None) -> TaskReport:
        config, digest = self.records.config, self._checked(submission)
        task_id, now = submission.task_id or new_id(), self.records.clock.now()
        while not (stored := await self.records.get(task_id)):
            asker, cards = requester or _operator(task_id), await self.registry.agents()
            agent, _ = resolve(cards, submission.agent_name, submission.task_type)  # if it is offline, the task waits
            task = Task(
                task_id=task_id,
                agent_name=agent,
                task_type=submission.task_type,
                priority=submission.priority,
                input_data=submission.input_data,
                callback_url=submission.callback_url and checked_url(submission.callback_url, config),
                created_at=now,
                changed_at=now,
                timeout_seconds=submission.timeout_seconds or config.timeout_seconds,
                chat=asker.chat,
                askers=asker.askers,
                via=(asker.agent,) if requester else (),
                language=asker.language,
                unattended=True,
            )
            retries = config.retries if submission.retries is None else submission.retries
            if stored := await self.records.add(
                Entry(task=task, digest=digest, wanted=agent, retries=retries), asker.provenance
            ):
                break
        if stored.value.digest != digest:
            raise Conflict(f"another task has the id {task_id!r}. Give this one its own.")
        return stored.value.report

    async def get(self, task_id: str) -> TaskReport | None:
        stored = await self.records.get(task_id)
        return stored.value.report if stored else None

    async def recent(self, limit: int, *, dead: bool = False) -> Sequence[TaskReport]:
        listed = await self.records.store.scan(DEAD if dead else BY_AGE, limit=limit, reverse=True)
        return [report for found in listed if (report := await self.get(found.key[1]))]

    async def cancel(self, task_id: str) -> TaskReport:
        return await self._change(task_id, lambda entry: life.cancelled(entry) if entry.task.is_open else None)

    async def retry(self, task_id: str) -> TaskReport:
        def revive(entry: Entry) -> Entry:
            if entry.task.status != "FAILED":
                raise InputError(f"the task is {entry.task.status}, and only one that has FAILED can be retried.")
            return life.revived(entry)

        return await self._change(task_id, revive)

    async def gather(
        self, task_ids: Sequence[str], timeout: float | None = None, *, first: bool = False
    ) -> Sequence[TaskReport]:
        deadline = trio.current_time() + (math.inf if timeout is None else timeout)
        reports: dict[str, TaskReport] = {}
        self.awaited += (these := Counter(task_ids))
        self.records.notify()
        try:
            while True:
                changed = self.records.changed
                for task_id in these:
                    if task_id not in reports or reports[task_id].is_open:
                        reports[task_id] = (await self._existing(task_id)).value.report
                left = sum(report.is_open for report in reports.values())
                if not left or (first and left < len(reports)) or trio.current_time() >= deadline:
                    return [reports[task_id] for task_id in task_ids]
                with trio.move_on_at(min(deadline, trio.current_time() + POLL_SECONDS)):
                    await changed.wait()
        finally:
            self.awaited -= these

    async def _existing(self, task_id: str) -> Stored[Entry]:
        if not (stored := await self.records.get(task_id)):
            raise InputError(f"there is no task {task_id[:MAX_ID]!r}.")
        return stored

    async def _change(self, task_id: str, step: Callable[[Entry], Entry | None]) -> TaskReport:
        while entry := step((stored := await self._existing(task_id)).value):
            if changed := await self.records.change(stored, entry):
                return changed.value.report
        return stored.value.report

    def _checked(self, submission: Submission) -> str:
        """Its digest."""
        timeout, most = submission.timeout_seconds, self.records.config.max_data_bytes
        for holds, rule in [
            (
                len(submission.task_id) <= MAX_ID and submission.task_id.isprintable(),
                f"task_id is up to {MAX_ID} printable characters",
            ),
            (0 <= submission.priority <= 9, "priority is 0 to 9"),
            (timeout is None or 0 < timeout <= MAX_TIMEOUT_SECONDS, "timeout_seconds is above 0, and at most 30 days"),
            (0 <= (submission.retries or 0) <= MAX_RETRIES, f"retries is 0 to {MAX_RETRIES}"),
            (depth_of(submission.input_data) <= MAX_DEPTH, f"input_data nests at most {MAX_DEPTH} deep"),
        ]:
            if not holds:
                raise InputError(f"a task's {rule}.")
        try:
            data = msgspec.json.encode(replace(submission, task_id=""), order="sorted")
        except (TypeError, ValueError) as error:
            raise InputError(f"a task's input_data must be JSON: {error}") from None
        if len(data) > most:
            raise InputError(f"the task has {len(data):,} bytes, and the dispatcher's max_data_bytes is {most:,}.")
        return sha256(data).hexdigest()


def _operator(task_id: str) -> Requester:
    """Each task has a chat of its own, so that text tasks spread over the workers."""
    chat, user = Chat(adapter="dispatcher", id=task_id, private=True), OPERATOR_USER
    return Requester(
        chat=chat, askers=(Sender(id="operator"),), agent="", provenance=Provenance(Scope("user", user), (user,))
    )
