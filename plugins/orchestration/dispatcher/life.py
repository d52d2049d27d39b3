"""A dispatched task's record, and each step of its life as a function of it. No I/O happens here."""

from typing import Any

import msgspec
from msgspec.structs import replace

from hubbub.schemas import Key, Task, TaskReport, Value

AGEING_SECONDS = 60  # of waiting are worth one point of priority, so none starves
MAX_DOUBLINGS = 8
MAX_CRASHES = 3
MAX_ERROR = 2000


class Entry(Value, frozen=True, kw_only=True):
    task: Task
    digest: str
    """Of its submission."""
    wanted: str = ""
    """The agent that must run it. Empty: any."""
    retries: int
    failures: int = 0
    crashes: int = 0
    """Attempts whose process died. They use no try, but a task that keeps killing its worker is poison."""
    queued: bool = True
    dead: bool = False
    outputs: dict[str, Any] = msgspec.field(default_factory=dict)
    callback: str = ""

    @property
    def queue(self) -> Key:
        return self.wanted, self.task.task_type, str(self.task.priority)

    @property
    def report(self) -> TaskReport:
        shared = {
            name: getattr(self.task, name) for name in TaskReport.__struct_fields__ if name in Task.__struct_fields__
        }
        return TaskReport(**shared, outputs=self.outputs, error=self.task.reason, callback=self.callback)


def rank(priority: int, since: float) -> float:
    """The lowest goes first."""
    return since - priority * AGEING_SECONDS


def pause(failures: int, first: float) -> float:
    return first * 2.0 ** min(failures - 1, MAX_DOUBLINGS)


def started(entry: Entry, agent: str) -> Entry:
    task = replace(entry.task, status="RUNNING", agent_name=agent, attempts=entry.task.attempts + 1)
    return replace(entry, task=task, queued=False)


def completed(entry: Entry, outputs: dict[str, Any]) -> Entry:
    return replace(entry, task=replace(entry.task, status="COMPLETED", reason=""), outputs=outputs)


def failed(entry: Entry, why: str, *, final: bool) -> Entry:
    spent = not final and entry.failures >= entry.retries
    task = replace(entry.task, status="FAILED" if final or spent else "RETRY", reason=why[:MAX_ERROR])
    return replace(entry, task=task, failures=entry.failures + 1, dead=spent)


def interrupted(entry: Entry, *, crashed: bool) -> Entry:
    """The same attempt is made again. A text task stays with its agent, whose turn may be going on."""
    task, crashes = entry.task, entry.crashes + crashed
    if crashes >= MAX_CRASHES:
        why = f"its worker died {crashes} times while it ran"
        return replace(entry, task=replace(task, status="FAILED", reason=why), crashes=crashes, dead=True)
    task = replace(task, status="RETRY", attempts=task.attempts - 1, reason="its worker stopped")
    wanted = task.agent_name if task.task_type == "text" else entry.wanted
    return replace(entry, task=task, crashes=crashes, queued=True, wanted=wanted)


def cancelled(entry: Entry) -> Entry:
    return replace(entry, task=replace(entry.task, status="CANCELLED"), queued=False)


def revived(entry: Entry) -> Entry:
    task = replace(entry.task, status="RETRY")
    return replace(entry, task=task, failures=0, crashes=0, dead=False, queued=True, callback="")
