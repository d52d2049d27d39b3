"""Making a model's plan runnable, and running it."""

import dataclasses
import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import count

from msgspec.structs import replace

from hubbub.plugins.reasoning.brain.inquiry import Inquiry
from hubbub.plugins.reasoning.brain.limits import OF_A_LOOP, Halt
from hubbub.plugins.reasoning.brain.loop import Loop
from hubbub.plugins.reasoning.brain.parallel import side_by_side
from hubbub.plugins.reasoning.brain.prompt import template
from hubbub.schemas import Block, PlanStep, StepResult

WHOLE_TASK = PlanStep(id="1", goal="Do what the request asks.")
EVIDENCE = 3  # results of a step's last tools
PARTIAL_LENGTH = 1000  # of each thing that a failed step had done

_FAILED = re.compile(r"\W*FAILED\b\W*")
_OF_A_PATH = re.compile(r"[/|#]")  # these have a meaning in the record
_SPELLING = re.compile(r"^\W*(?:step|步骤)|[\s_#-]")


class Execution(StepResult, frozen=True, kw_only=True):
    """A step's record."""

    gains: tuple[Block, ...] = ()
    """What its tools achieved: all if it failed, and else the short results, which its own words may leave out."""


def in_order(steps: Sequence[PlanStep], done: Collection[str] = ()) -> tuple[PlanStep, ...]:
    """Each step after those that it needs, with an id of its own. A need that is unknown or circular is dropped."""
    left = _named(steps, done)
    ordered: dict[str, PlanStep] = {}
    while left:
        ready = (
            step for step in left.values() if not any(need in left and need != step.id for need in step.depends_on)
        )
        step = left.pop(next(ready, next(iter(left.values()))).id)
        needs = (
            need for need in dict.fromkeys(step.depends_on) if need in ordered or (need in done and need not in left)
        )
        ordered[step.id] = replace(step, depends_on=tuple(needs))
    return tuple(ordered.values())


def _named(steps: Sequence[PlanStep], done: Collection[str]) -> dict[str, PlanStep]:
    """By an id that is short and unique. A need follows its step, also when spelt "Step 1" for "1"."""
    named: dict[str, PlanStep] = {}
    for step in (step for step in steps if step.goal.strip()):
        name = _OF_A_PATH.sub("-", step.id)[:40].strip() or "step"
        if name in named:
            name = next(free for number in count(2) if (free := f"{name[:36]}+{number}") not in named)
        named[name] = step
    exact = {name: name for name in done} | {step.id: name for name, step in reversed(named.items())}
    loose = {_SPELLING.sub("", given.lower()): name for given, name in exact.items()}

    def meant(need: str) -> str:
        return exact.get(need) or loose.get(_SPELLING.sub("", need.lower()), need)

    return {name: replace(step, id=name, depends_on=tuple(map(meant, step.depends_on))) for name, step in named.items()}


def still_to_do(steps: Sequence[PlanStep], done: Mapping[str, StepResult]) -> tuple[PlanStep, ...]:
    """In order, and without a finished step that the plan only restates, unless something that it needs runs anew."""
    left: dict[str, PlanStep] = {}
    for step in in_order(steps, done):
        if step.id not in done or done[step.id].goal != step.goal or any(need in left for need in step.depends_on):
            left[step.id] = step
    return tuple(left.values())


def as_block(result: StepResult) -> Block:
    outcome = f"It failed ({result.failure})" if result.failure else "Result"
    gains = result.gains if isinstance(result, Execution) and not result.failure else ()
    evidence = "".join(f"\n{gain.source} gave: {gain.text}" for gain in gains if gain.text not in result.output)
    return Block("finished step", f"Step {result.id}: {result.goal}\n{outcome}: {result.output}{evidence}")


async def run_steps(
    inquiry: Inquiry,
    steps: Sequence[PlanStep],
    earlier: Mapping[str, StepResult],
    shared: Sequence[Block],
    gains: list[list[Block]],
) -> list[StepResult]:
    """The results of the steps that could run: one whose need has failed has none. Each step adds a list to `gains`."""
    results, index = dict(earlier), {step.id: number for number, step in enumerate(steps)}
    for step in steps:
        if step.id not in step.depends_on:  # else it builds on the step of an earlier plan that had its id
            results.pop(step.id, None)

    async def run(step: PlanStep, gained: list[Block]) -> StepResult | None:
        needed = [results.get(need) for need in step.depends_on]
        if not all(result and not result.failure for result in needed):
            results.pop(step.id, None)
            return None
        findings = [*shared, *(as_block(result) for result in needed if result)]
        act = partial(_run_step, dataclasses.replace(inquiry), step, findings, gained)
        result = results[step.id] = await inquiry.turn.step(f"step {step.id}", Execution, act, kind="execution")
        label = "" if step.goal == WHOLE_TASK.goal else step.goal
        gained[:] = result.gains if result.failure else [Block(label, result.output)]
        return result

    gains += (own := [list[Block]() for _ in steps])
    jobs = [
        ([index[need] for need in step.depends_on if need in index and need != step.id], partial(run, step, gained))
        for step, gained in zip(steps, own, strict=True)
    ]
    return [result for result in await side_by_side(jobs, inquiry.faculties.config.max_parallel_steps) if result]


async def _run_step(inquiry: Inquiry, step: PlanStep, findings: Sequence[Block], gains: list[Block]) -> Execution:
    inquiry.turn.enter("execute", step.goal)
    if step.tool and step.tool not in {tool.spec.name for tool in await inquiry.tools("arguments")}:
        step = replace(step, tool="")  # such as "none", or one that the model made up
    brief = Block("your step", step.goal)
    loop = Loop(
        inquiry,
        "execute",
        template("execute"),
        [*findings, brief],
        first_tool=step.tool,
        only_reasons=bool(step.depends_on) and not step.tool,
        gains=gains,
    )
    try:
        response = await loop.run()
    except Halt as halt:
        if halt.reason not in OF_A_LOOP:
            raise
        return _failure(step, halt.reason, "", loop)
    text = response.message.content if response else ""
    if failed := _FAILED.match(text):
        return _failure(step, "step_failed", text[failed.end() :], loop)
    short = tuple(gain for gain in loop.gains[-EVIDENCE:] if len(gain.text) <= PARTIAL_LENGTH)
    return Execution(id=step.id, goal=step.goal, output=text, gains=short)


def _failure(step: PlanStep, failure: str, why: str, loop: Loop) -> Execution:
    """With each call that took effect or may have, so that a patch does not make it again."""
    deeds = (f"Already run: {deed.text[:PARTIAL_LENGTH]}" for deed in loop.deeds)
    gains = tuple(Block(gain.source, gain.text[:PARTIAL_LENGTH]) for gain in loop.gains)
    output = "\n".join(filter(None, [why, *deeds]))
    return Execution(id=step.id, goal=step.goal, output=output, failure=failure, gains=gains)
