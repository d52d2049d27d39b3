"""The five phases of one task: PERCEIVE, ASSESS, PLAN, EXECUTE and REFLECT."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from msgspec.structs import asdict, replace

from hubbub.plugins.reasoning.brain.inquiry import Inquiry
from hubbub.plugins.reasoning.brain.lessons import Lessons
from hubbub.plugins.reasoning.brain.limits import OF_A_LOOP, Halt
from hubbub.plugins.reasoning.brain.loop import Loop
from hubbub.plugins.reasoning.brain.plans import WHOLE_TASK, as_block, in_order, run_steps, still_to_do
from hubbub.plugins.reasoning.brain.prompt import template
from hubbub.plugins.reasoning.brain.shapes import read_as, schema_of
from hubbub.schemas import (
    Assessment,
    Block,
    ModelResponse,
    Outcome,
    Perception,
    Plan,
    PlanStep,
    Reflection,
    StepResult,
    ToolSpec,
    encode,
)

R = TypeVar("R", Perception, Assessment, Plan, Reflection)

ESCALATE = ToolSpec(
    name="plan_task",
    description="Switch to careful planning. Only for a hard task with several dependent steps.",
    parameters={"type": "object", "properties": {}},
)
_KINDS = {"perceive": "perception", "assess": "assessment", "plan": "plan", "reflect": "reflection"}


class TaskMind:
    def __init__(self, inquiry: Inquiry, lessons: Lessons) -> None:
        self.turn, self._inquiry, self._lessons = inquiry.turn, inquiry, lessons
        self._config = inquiry.faculties.config
        self._thoughts: dict[str, Block] = {}  # each phase's latest result
        self._results: list[StepResult] = []
        self._failures: list[str] = []  # those of the latest plan that no patch made good
        self._before: list[Block] = []  # what tools gave before the task escalated
        self._gains: list[list[Block]] = []
        self._replans = 0
        self._followed = Plan(steps=())  # the latest plan that ran, with its patches

    @property
    def gains(self) -> list[Block]:
        """What has been achieved so far."""
        return [gain for gains in self._gains for gain in gains]

    @property
    def setbacks(self) -> list[Block]:
        return [as_block(result) for result in self._results if result.failure]

    async def respond(self, *, may_escalate: bool = False) -> Outcome:
        loop = Loop(
            self._inquiry, "reply", findings=self._known(), way_out=ESCALATE if may_escalate else None, listens=True
        )
        self._gains.append(loop.gains)
        if response := await loop.run():
            return _outcome(response)
        self._before += loop.deeds
        return await self.cycle()

    async def cycle(self) -> Outcome:
        if not self._inquiry.perception:
            await self.perceive()
        await self.assess()
        plan = await self.plan()
        while True:
            await self.execute(plan)
            reflection = await self.reflect()
            if not reflection.replan or (reflection.goal_met and reflection.credible):
                break
            if self._replans == self._config.max_replans:
                raise Halt("max_replans")
            self._replans += 1
            if not (plan := await self.plan()).steps:
                break
        if not reflection.goal_met and (limit := next((each for each in self._failures if each in OF_A_LOOP), None)):
            raise Halt(limit)
        return await self.answer()

    async def perceive(self) -> Perception:
        text = " ".join(message.text for message in self.turn.messages)[:300]
        assumed = Perception(request=text, intent="", complexity="simple", needs_tools=True, assumed=True)
        self._inquiry.perception = await self._phase("perceive", "perceive", assumed, await self._tools())
        return self._inquiry.perception

    async def assess(self) -> Assessment:
        return await self._phase("assess", "assess", Assessment(assumed=True), await self._tools())

    async def plan(self) -> Plan:
        """Once steps have run, no plan stands in for a missing one: it would do their work again."""
        assumed = Plan(steps=() if self._results else (WHOLE_TASK,), assumed=True)

        async def runnable(plan: Plan) -> Plan:
            return replace(plan, steps=steps) if (steps := in_order(plan.steps, self._done())) else assumed

        lessons = await self.turn.step(
            "lessons", list[str], lambda: self._lessons.recall(self.turn), kind="recall", durable=False
        )
        extra = [*await self._tools(), Block("lessons from earlier tasks", "\n".join(lessons))]
        plan = await self._phase("plan", "replan" if self._results else "plan", assumed, extra, runnable)
        if not plan.steps:
            await self._show("unchanged")
        return plan

    async def execute(self, plan: Plan) -> Sequence[StepResult]:
        steps, finished = still_to_do(plan.steps, self._done()), list[StepResult]()
        kept: list[PlanStep] = []
        self._followed = plan
        self._thoughts.pop("reflection", None)  # its verdict was on earlier results
        while True:
            shared = [*self._before, *filter(None, [self._thoughts.get("perception")]), *self.setbacks]
            results = await run_steps(self._inquiry, steps, self._done(), shared, self._gains)
            self._results += results
            finished += [result for result in results if not result.failure]
            kept += [step for step in steps if any(r.id == step.id and not r.failure for r in results)]
            failed = [result for result in results if result.failure]
            self._failures = [result.failure for result in failed]
            if not failed or self._replans == self._config.max_replans or not (steps := await self._patch(kept)):
                return [*finished, *failed]
            self._replans += 1

    async def reflect(self) -> Reflection:
        async def keep(reflection: Reflection) -> Reflection:
            await self._lessons.keep(self.turn, reflection.lessons)
            return reflection

        met = bool(self._results) and not self._failures
        return await self._phase(
            "reflect", "reflect", Reflection(goal_met=met, credible=False, replan=False, assumed=True), then=keep
        )

    async def answer(self) -> Outcome:
        """If the model stays silent, the steps' own results are the answer."""
        self.turn.enter("answer")
        empties = 0
        while empties <= self._config.empty_retries:
            response = await self._inquiry.ask("reply", task=template("answer"), findings=self._known())
            if await self._inquiry.listen():
                continue
            if response.message.content or self.turn.optional:
                return _outcome(response)
            empties += 1
        if not (done := self._done()):
            raise Halt("empty_answer", "the model gave no final answer")
        return Outcome(text="\n".join(result.output for result in done.values()))

    async def _patch(self, kept: Sequence[PlanStep]) -> tuple[PlanStep, ...]:
        """The steps that take the place of those that failed or could not run."""
        patch = await self._phase("plan", "patch", Plan(steps=(), assumed=True), await self._tools(), kind="patch")
        if new := still_to_do(patch.steps, self._done()):
            self._followed = Plan(steps=(*kept, *new))
            await self._show("patched")
        return new

    async def _show(self, name: str) -> None:
        """Make the plan that is followed the last in the record, which is the one that `cognition` shows."""

        async def followed() -> object:  # it may be too long to be read back as a `Plan`
            return self._followed

        await self.turn.step(name, object, followed, kind="plan", durable=False)

    async def _phase(
        self,
        stage: str,
        name: str,
        assumed: R,
        extra: Sequence[Block] = (),
        then: Callable[[R], Awaitable[R]] | None = None,
        kind: str = "",
    ) -> R:
        """One structured call. A model that cannot give the result does not end the task."""
        shape, kind = type(assumed), kind or _KINDS[stage]

        async def think() -> R:
            self.turn.enter(stage)
            try:
                response = await self._inquiry.ask(
                    stage, task=template(name), findings=[*extra, *self._known()], schema=schema_of(shape)
                )
                text = response.message.content
            except Halt as halt:
                if halt.reason != "malformed_output":
                    raise
                text = halt.rejected
            result = read_as(shape, text) or assumed
            return await then(result) if then else result

        await self._inquiry.listen()
        result = await self.turn.step(name, shape, think, kind=kind)
        if not result.assumed:
            fields = {field: value for field, value in asdict(result).items() if field != "assumed"}
            self._thoughts[kind] = Block(kind, encode(fields).decode())
        return result

    async def _tools(self) -> list[Block]:
        """Named once and recorded, since the task itself may add some."""

        async def name_them() -> str:
            chosen = self._inquiry.shortlist("execute", tools := await self._inquiry.tools("execute"))
            unasked = {tool.spec.name for tool in tools if tool.errand} - {
                *chosen.wanted
            }  # or a plan "saves" its result
            specs = [spec for spec in (*chosen.specs, *chosen.related) if spec.name not in unasked]
            specs.sort(key=lambda spec: spec.name not in chosen.wanted)
            return "\n".join(map(_signature, specs)) or "None."

        return [Block("tools", await self.turn.step("tools", str, name_them, kind="recall", durable=False))]

    def _known(self) -> list[Block]:
        return [*self._before, *self._thoughts.values(), *map(as_block, self._results)]

    def _done(self) -> dict[str, StepResult]:
        return {result.id: result for result in self._results if not result.failure}


def _signature(spec: ToolSpec) -> str:
    return f"{spec.name}({', '.join(spec.parameters.get('required', ()))}): {' '.join(spec.description.split())[:120]}"


def _outcome(response: ModelResponse) -> Outcome:
    return Outcome(text=response.message.content, reason="length" if response.truncated else "completed")
