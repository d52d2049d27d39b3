"""A turn's record as a `TaskResult`."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from hubbub.schemas import Outcome, Step, TaskResult, TurnRecord, Usage

_PHASES = ("perception", "assessment", "plan", "reflection")
_HIDDEN = ("provider_fields", "equipment")


def summary(record: TurnRecord, steps: Sequence[Step], now: float) -> TaskResult:
    outcome = record.outcome or Outcome()
    return TaskResult(
        task_id=record.id,
        status=outcome.status if record.outcome else _progress(record, steps),
        final_answer=outcome.text,
        termination_reason=outcome.reason if record.outcome else None,
        steps=[describe(step) for step in steps if step.kind in ("model", "tool")],
        duration_ms=round(((record.ended or now) - record.started) * 1000),
        token_usage=_tokens(record.usage),
        cost=record.usage.cost,
        cognition={phase: next((shown(s) for s in reversed(steps) if s.kind == phase), None) for phase in _PHASES},
        error=outcome.error or None,
        prompt_version=next((shown(s).get("version") for s in steps if s.path == "prompt" and s.finished), None),
    )


def _progress(record: TurnRecord, steps: Sequence[Step]) -> Literal["PENDING", "RUNNING", "PAUSED"]:
    if not steps and record.history_until is None:  # it has not had a slot yet
        return "PENDING"
    return "PAUSED" if record.state == "suspended" else "RUNNING"


def describe(step: Step) -> dict[str, Any]:
    """A step's own fields, with those of its result beside them."""
    result = shown(step)
    own = {"kind": step.kind, "path": step.path, "finished": step.finished, "duration_ms": step.duration_ms}
    usage = {"token_usage": _tokens(step.usage), "cost": step.usage.cost} if step.usage != Usage() else {}
    return {**own, **(result if isinstance(result, dict) else {"result": result}), **own, **usage}


def shown(step: Step) -> Any:
    """Its result, less what is of no use to a reader."""

    def tidy(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: tidy(item) for key, item in value.items() if key not in _HIDDEN}
        return [tidy(item) for item in value] if isinstance(value, list) else value

    result = msgspec.json.decode(step.result)
    return tidy(result) if step.kind == "model" else result


def _tokens(usage: Usage) -> dict[str, int]:
    counts = {name: getattr(usage, name) for name in ("prompt_tokens", "completion_tokens", "cached_tokens")}
    return counts | {"total_tokens": usage.prompt_tokens + usage.completion_tokens}
