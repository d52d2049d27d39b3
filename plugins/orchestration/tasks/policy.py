"""Decisions about tasks: which start next, and what the end of an attempt means."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from hubbub.plugins.orchestration.tasks.settings import Config
from hubbub.schemas import Fate, Task, TurnRecord

AGEING_SECONDS = 60  # of waiting are worth one point of priority, so none starves
MAX_RESULT = 100_000
MAX_DOUBLINGS = 6


def next_up(ready: Sequence[Task], queued: Sequence[Task], per_chat: int, now: float) -> Iterator[Task]:
    """A task that waits for a part of itself takes no place, or its parts might never get one."""
    waiting = {task.lineage[-1] for task in queued if task.lineage and task.is_open and task.awaited_until > now}
    busy = Counter(task.chat.scope for task in queued if task.status == "RUNNING" and task.task_id not in waiting)
    for task in sorted(ready, key=lambda task: task.created_at / AGEING_SECONDS - task.priority):
        if busy[task.chat.scope] < per_chat:
            busy[task.chat.scope] += 1
            yield task


def retry_at(task: Task, config: Config) -> float:
    return task.changed_at + config.retry_seconds * 2.0 ** min(task.attempts - 1, MAX_DOUBLINGS)


def after_attempt(task: Task, fate: Fate, turn: TurnRecord | None, config: Config) -> Task:
    """An attempt that acted on the world is never repeated, and neither is one that was refused."""
    text = turn.outcome.text if turn and turn.outcome else ""
    text = f"{text[:MAX_RESULT]}…" if len(text) > MAX_RESULT else text
    if turn and turn.outcome and turn.outcome.status == "COMPLETED":
        return replace(task, status="COMPLETED", result=text, reason="")
    reason = "timeout" if fate.reason == "stopped" else fate.reason.partition(":")[0]  # only the runner stops its lane
    harmless = not turn.touched if turn else not fate.turn_id
    if harmless and task.attempts < config.max_attempts and (fate.status == "failed" or reason == "timeout"):
        return replace(task, status="RETRY", reason=reason)
    return replace(task, status="FAILED", result=text, reason=reason)
