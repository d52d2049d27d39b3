"""The five phases' results, and what a strategy works with."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Protocol

import msgspec

from hubbub.schemas.turn import Outcome, Turn

_Notes = Annotated[tuple[str, ...], msgspec.Meta(max_length=8)]


class _Result(msgspec.Struct, frozen=True, kw_only=True):
    assumed: bool = False
    """The model gave nothing usable, so these are safe defaults."""


class Perception(_Result, frozen=True, kw_only=True):
    request: str
    intent: str
    constraints: _Notes = ()
    ambiguities: _Notes = ()
    success_criteria: _Notes = ()
    complexity: Literal["simple", "moderate", "complex"]
    needs_tools: bool


class Assessment(_Result, frozen=True, kw_only=True):
    matched_skills: _Notes = ()
    missing_skills: _Notes = ()
    risks: _Notes = ()


class PlanStep(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    goal: str
    tool: str = ""
    """The tool that it starts with, if that is known."""
    depends_on: Annotated[tuple[str, ...], msgspec.Meta(max_length=12)] = ()


class Plan(_Result, frozen=True, kw_only=True):
    steps: Annotated[tuple[PlanStep, ...], msgspec.Meta(max_length=12)]


class StepResult(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    goal: str
    output: str
    failure: str = ""
    """Empty if it succeeded; else `step_failed`, or the limit that it met."""


class Reflection(_Result, frozen=True, kw_only=True):
    goal_met: bool
    credible: bool
    lessons: _Notes = ()
    replan: bool


class Mind(Protocol):
    """One task's phases. Each is a step of its turn, and sees the results of those before it.

    A phase that meets a limit ends the task, with an exception that a strategy lets pass.
    """

    @property
    def turn(self) -> Turn: ...

    async def perceive(self) -> Perception: ...

    async def assess(self) -> Assessment: ...

    async def plan(self) -> Plan: ...

    async def execute(self, plan: Plan) -> Sequence[StepResult]:
        """Run a plan's steps, the independent ones side by side, and patch it where one fails."""

    async def reflect(self) -> Reflection: ...

    async def answer(self) -> Outcome:
        """Put what was found into the agent's own voice."""

    async def respond(self, *, may_escalate: bool = False) -> Outcome:
        """EXECUTE on the request itself, with no plan. With `may_escalate`, the model can call for `cycle`."""

    async def cycle(self) -> Outcome:
        """All five phases, with replans. PERCEIVE runs only if it has not yet."""


class Strategy(Protocol):
    """Provide one as a service, and name it in the brain's `strategy`."""

    @property
    def name(self) -> str: ...

    async def run(self, mind: Mind) -> Outcome: ...


class Stance(msgspec.Struct, frozen=True, kw_only=True):
    """How to think in one call."""

    weights: Mapping[str, float]
    guidance: str = ""
    temperature: float | None = None


class Thinking(Protocol):
    def stance(
        self, stage: str, text: str, perception: Perception | None, leaning: Mapping[str, float]
    ) -> Stance | None:
        """For a stage of the task that `text` asks for. None leaves the request as it is."""


class Inclination(Protocol):
    """Provided by a plugin that has a say in how a turn thinks."""

    async def leaning(self, turn: Turn) -> Mapping[str, float]:
        """What to add to the weights of modes, which otherwise add up to 1. It is asked once, and recorded."""
