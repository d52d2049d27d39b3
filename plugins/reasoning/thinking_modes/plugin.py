"""The `thinking_modes` plugin: weights become a line of guidance and a temperature."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal

from pydantic import Field, NonNegativeFloat, field_validator

from hubbub.kernel import Manifest, Settings, hookimpl
from hubbub.plugins.reasoning.thinking_modes.weights import Mode, Weights, adjusted
from hubbub.schemas import Perception, Stance, Thinking

Phase = Literal["perceive", "assess", "plan", "execute", "reflect", "reply"]

PHASES: dict[str, Weights] = {
    "perceive": {"creative": 0.1, "logical": 0.25, "empathetic": 0.5, "structural": 0.15},
    "assess": {"creative": 0.1, "logical": 0.55, "empathetic": 0.1, "structural": 0.25},
    "plan": {"creative": 0.35, "logical": 0.15, "empathetic": 0.05, "structural": 0.45},
    "execute": {"creative": 0.1, "logical": 0.6, "empathetic": 0.05, "structural": 0.25},
    "reflect": {"creative": 0.05, "logical": 0.45, "empathetic": 0.35, "structural": 0.15},
}
TEMPERATURES: Weights = {"creative": 1.0, "logical": 0.1, "empathetic": 0.6, "structural": 0.2}
EVEN: Weights = dict.fromkeys(TEMPERATURES, 0.25)
WORTH_SAYING = 0.2


class Config(Settings):
    weights: dict[Phase, dict[Mode, NonNegativeFloat]] = Field(default_factory=dict)
    temperatures: dict[Mode, NonNegativeFloat] = Field(default_factory=dict)
    guidance: dict[Mode, str] = Field(default_factory=dict)
    task_weight: NonNegativeFloat = 0.25
    set_temperature: bool = True

    @field_validator("weights")
    @classmethod
    def _some_weight(cls, phases: dict[Phase, dict[Mode, float]]) -> dict[Phase, dict[Mode, float]]:
        if empty := [phase for phase, weights in phases.items() if not any(weights.values())]:
            raise ValueError(f"`{empty[0]}` needs a weight above 0")
        return phases


@dataclass
class Modes(Thinking):
    config: Config

    def __post_init__(self) -> None:
        self._phases = PHASES | {str(phase): weights for phase, weights in self.config.weights.items()}
        self._temperatures = {**TEMPERATURES, **self.config.temperatures}

    def stance(
        self, stage: str, text: str, perception: Perception | None, leaning: Mapping[str, float]
    ) -> Stance | None:
        """A reply has no weights unless they are set, and keeps the model's own temperature even if it leans."""
        base = self._phases.get("execute" if stage == "arguments" else stage)
        if not base and not (stage == "reply" and leaning):
            return None
        weights = adjusted(base or EVEN, text, perception, self.config.task_weight, leaning)
        leading = sorted((mode for mode in weights if weights[mode] >= WORTH_SAYING), key=lambda mode: -weights[mode])
        ways = [self.config.guidance.get(mode, _guidance()[mode]) for mode in leading]
        temperature = round(sum(weight * self._temperatures[mode] for mode, weight in weights.items()), 2)
        return Stance(
            weights={str(mode): weight for mode, weight in weights.items()},
            guidance=f"Above all, {'; then '.join(filter(None, ways))}." if any(ways) else "",
            temperature=temperature if self.config.set_temperature and base else None,
        )


@cache
def _guidance() -> dict[str, str]:
    return tomllib.loads((files(__package__) / "guidance.toml").read_text("utf-8"))


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config)


@hookimpl
def services() -> list[object]:
    return [Modes]
