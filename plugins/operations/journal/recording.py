"""A stored turn, indexed for a replay."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from hubbub.schemas import Equipment, ModelProfile, Scene, Step, TurnArchive, TurnRecord, Value, decode

_BARE = Equipment(profile=ModelProfile(context_tokens=32_768, answer_tokens=4096))  # no call got as far as the record
_BREAKS = ("heartbeat_timeout", "error", "outdated")


class Call(Value, frozen=True, kw_only=True):
    """What a replay reads of a model step's result."""

    stage: str = ""
    temperature: float | None = None
    equipment: str = ""


@dataclass(frozen=True)
class Recording:
    record: TurnRecord
    scene: Scene
    steps: dict[str, Step]
    """Those that finished, by path. Paths that start with a colon are the engine's, and not the brain's."""
    calls: dict[str, Call]
    equipment: dict[str, Equipment]
    """By the path of its model step."""

    @classmethod
    async def load(cls, archive: TurnArchive, record: TurnRecord) -> Self:
        steps = {s.path: s for s in await archive.steps(record.id) if s.finished and not s.path.startswith(":")}
        calls = {path: decode(s.result, Call) for path, s in steps.items() if is_request(s.kind, s.given)}
        kept = {checksum: await archive.equipment(checksum) for checksum in {c.equipment for c in calls.values()}}
        equipment = {path: found for path, call in calls.items() if (found := kept[call.equipment])}
        return cls(record, await archive.scene(record), steps, calls, equipment)

    @property
    def cut_short(self) -> bool:
        """Whether something outside the record may have ended it."""
        outcome = self.record.outcome
        return not outcome or outcome.status == "CANCELLED" or outcome.reason in _BREAKS

    def equipment_at(self, path: str) -> Equipment:
        return self.equipment.get(path) or next(reversed(self.equipment.values()), _BARE)

    def profile(self, stage: str) -> ModelProfile:
        return self.equipment_at(next((path for path, c in self.calls.items() if c.stage == stage), "")).profile

    def tool_uses(self, given: str) -> Sequence[Step]:
        """The calls of the same tool with the same arguments, however those are spelt."""
        wanted = _canonical(given)
        return [step for step in self.steps.values() if step.kind == "tool" and _canonical(step.given) == wanted]

    def namesake(self, path: str, kind: str) -> Step | None:
        def name(path: str) -> str:
            return path.rpartition("/")[2].partition("#")[0]

        return next((s for s in reversed(self.steps.values()) if (s.kind, name(s.path)) == (kind, name(path))), None)


def is_request(kind: str, given: str) -> bool:
    """A model step with a digest asks through `Inference`, and does nothing else."""
    return kind == "model" and bool(given)


def _canonical(given: str) -> tuple[str, object]:
    name, _, arguments = given.partition(" ")
    try:
        return name, json.loads(arguments.strip() or "{}")
    except (ValueError, RecursionError):
        return name, arguments
