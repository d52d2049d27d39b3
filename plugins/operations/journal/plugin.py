"""The `journal` plugin: presents the records that `turns` keeps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from hubbub.kernel import hookimpl
from hubbub.schemas import Clock, Journal, Outcome, Step, TaskResult, TurnArchive, TurnRecord, Usage

_PHASES = ("perception", "assessment", "plan", "reflection")


@dataclass(frozen=True)
class StoredJournal(Journal):
    archive: TurnArchive
    clock: Clock

    async def result(self, turn_id: str) -> TaskResult | None:
        if not (record := await self.archive.get(turn_id)):
            return None
        return _summary(record, await self.archive.steps(turn_id), self.clock.now())


def _summary(record: TurnRecord, steps: Sequence[Step], now: float) -> TaskResult:
    outcome = record.outcome or Outcome()
    return TaskResult(
        task_id=record.id,
        status=outcome.status if record.outcome else "PAUSED" if record.state == "suspended" else "RUNNING",
        final_answer=outcome.text,
        termination_reason=outcome.reason if record.outcome else None,
        steps=[describe(step) for step in steps if step.kind in ("model", "tool")],
        duration_ms=round(((record.ended or now) - record.started) * 1000),
        token_usage=_tokens(record.usage),
        cognition={phase: next((_shown(s) for s in reversed(steps) if s.kind == phase), None) for phase in _PHASES},
        error=outcome.error or None,
    )


def describe(step: Step) -> dict[str, Any]:
    """A step's own fields, with those of its result beside them."""
    result = _shown(step)
    own = {"kind": step.kind, "path": step.path, "finished": step.finished, "duration_ms": step.duration_ms}
    usage = {"token_usage": _tokens(step.usage)} if step.usage != Usage() else {}
    return {**own, **(result if isinstance(result, dict) else {"result": result}), **own, **usage}


def _shown(step: Step) -> Any:
    def without_provider_fields(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: without_provider_fields(item) for key, item in value.items() if key != "provider_fields"}
        return [without_provider_fields(item) for item in value] if isinstance(value, list) else value

    return without_provider_fields(msgspec.json.decode(step.result))


def _tokens(usage: Usage) -> dict[str, int]:
    return msgspec.structs.asdict(usage) | {"total_tokens": usage.prompt_tokens + usage.completion_tokens}


@hookimpl
def services() -> list[object]:
    return [StoredJournal]
