"""The `Brain`: it composes a turn's prompt, runs a strategy, and makes the best of a halt."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import trio
from msgspec.structs import replace

from hubbub.kernel import Agent, Extensions, Setup, suggestion
from hubbub.plugins.reasoning.brain import prompt
from hubbub.plugins.reasoning.brain.endings import chose_silence, so_far, without_silence
from hubbub.plugins.reasoning.brain.errands import kept_true
from hubbub.plugins.reasoning.brain.inquiry import Faculties, Inquiry
from hubbub.plugins.reasoning.brain.lessons import Lessons
from hubbub.plugins.reasoning.brain.limits import Halt, Heartbeat
from hubbub.plugins.reasoning.brain.mind import TaskMind
from hubbub.plugins.reasoning.brain.settings import Config
from hubbub.plugins.reasoning.brain.strategies import BUILT_IN
from hubbub.plugins.reasoning.brain.tidying import CUT_OFF, marked_as_cut
from hubbub.schemas import (
    Block,
    Brain,
    Clock,
    Context,
    Impression,
    Inclination,
    InputError,
    Occasion,
    Outcome,
    Prompt,
    Prompts,
    Senses,
    Strategy,
    Turn,
    Wording,
    well_formed,
)

INCLINATION_SECONDS = 10


@dataclass
class Engine(Brain):
    config: Config
    agent: Agent
    extensions: Extensions
    faculties: Faculties
    lessons: Lessons
    strategies: Sequence[Strategy]
    inclinations: Sequence[Inclination]
    prompts: Prompts | None
    senses: Senses | None
    clock: Clock

    def __post_init__(self) -> None:
        known: dict[str, Strategy] = {**BUILT_IN, **{strategy.name: strategy for strategy in self.strategies}}
        if self.config.strategy not in known:
            raise InputError(
                f"plugins.{self.faculties.instance.name}.strategy: {_unknown(self.config.strategy, known)}"
            )
        self._strategy = known[self.config.strategy]

    async def think(self, turn: Turn) -> Outcome:
        writer = prompt.PromptWriter(self.agent, turn, await turn.context())
        composed, leaning = await self._prompt(writer), await self._leaning(turn)
        heartbeat = Heartbeat(self.config.heartbeat_timeout_seconds)
        inquiry = Inquiry(self.faculties, turn, heartbeat, writer, composed, leaning)
        mind, halt = TaskMind(inquiry, self.lessons), Halt("heartbeat_timeout")
        with inquiry.heartbeat.scope:
            try:
                return await self._finished(inquiry, await self._strategy.run(mind))
            except Halt as caught:
                halt = caught
        text = await so_far(inquiry, halt, mind.gains, mind.setbacks)
        return Outcome(text=text, status="FAILED", reason=halt.reason, error=str(halt))

    async def _finished(self, inquiry: Inquiry, outcome: Outcome) -> Outcome:
        turn = inquiry.turn
        if outcome.status != "COMPLETED":
            return outcome
        if (schema := turn.messages[-1].output_schema) is None:
            if chose_silence(turn, outcome.text):
                return Outcome(reason="chose_silence")
            text = without_silence(outcome.text)
            if outcome.reason == "length" and not turn.messages[-1].api_call:  # a program is given the reason
                text = marked_as_cut(text, await turn.phrase(CUT_OFF))
            return replace(outcome, text=await kept_true(inquiry, text))
        answer = Block("your answer", outcome.text)
        shaped = await inquiry.ask("reply", task=prompt.template("shape"), findings=[answer], schema=schema)
        return Outcome(text=shaped.message.content)

    async def _prompt(self, writer: prompt.PromptWriter) -> Prompt:
        """The sections are recorded, so that a resume or a replay sees them as they were."""
        sections, texts = self.extensions.prompt_sections, dict[str, str]()
        turn, context, wording = writer.turn, writer.context, Wording()
        if self.prompts and await self.prompts.in_use():
            compose = partial(self._wording, self.prompts, turn, context)
            wording = await turn.step("prompt", Wording, compose, kind="recall", durable=False)
        if sections:
            texts = await turn.step(
                "sections", dict[str, str], partial(self._sections, turn), kind="recall", durable=False
            )
        data = {name: text for name, text in texts.items() if name not in sections or sections[name].per_turn}
        instructions = [self.agent.instructions, wording.system, *(t for name, t in texts.items() if name not in data)]
        data |= {"lore": wording.lore} if wording.lore else {}
        seen = Impression()
        if self.senses and self.senses.notices(turn, context):
            take_in = partial(self.senses.take_in, turn, context)
            seen = await turn.step("attachments", Impression, take_in, kind="recall", durable=False)
        near = [Block(name, data.pop(name)) for name in [*data] if name in sections and sections[name].beside_question]
        seen = replace(seen, blocks=(*(block for block in near if block.text), *seen.blocks))
        return writer.build(instructions, wording.notes, data, seen)

    async def _wording(self, prompts: Prompts, turn: Turn, context: Context) -> Wording:
        tools = await self.faculties.toolbox.offered(turn.messages) if self.faculties.inference.profile().tools else ()
        occasion = Occasion(
            messages=turn.messages,
            now=self.clock.now(),
            earlier=prompt.texts_of(context),
            tools=[tool.spec for tool in tools if tool.listed],
            capabilities=turn.capabilities,
        )
        return await prompts.compose(occasion)

    async def _leaning(self, turn: Turn) -> dict[str, float]:
        async def ask() -> dict[str, float]:
            total = defaultdict[str, float](float)
            for inclination in self.inclinations:
                with self._optional("an inclination", type(inclination).__name__):
                    for mode, weight in (await inclination.leaning(turn)).items():
                        total[mode] += weight
            return total

        if not self.inclinations:
            return {}
        return await turn.step("leaning", dict[str, float], ask, kind="recall", durable=False)

    @contextmanager
    def _optional(self, what: str, name: str, seconds: float = INCLINATION_SECONDS) -> Iterator[None]:
        try:
            with trio.fail_after(seconds):
                yield
        except Exception:
            self.faculties.instance.log.exception(f"{what} failed, and is left out", extra={"section": name})

    async def _sections(self, turn: Turn) -> dict[str, str]:
        texts = {}
        for name, section in self.extensions.prompt_sections.items():
            with self._optional("a prompt section", name, section.timeout_seconds):
                texts[name] = well_formed(await section.function(turn) or "")
        return texts


def check_strategy(config: Config, setup: Setup) -> Iterator[tuple[str, str]]:
    """A plugin's own strategy has a name only once it runs."""
    if config.strategy not in BUILT_IN and not any(Strategy in kinds for kinds in setup.services.values()):
        yield "strategy", _unknown(config.strategy, BUILT_IN)


def _unknown(name: str, known: Mapping[str, Strategy]) -> str:
    return f"there is no strategy `{name}`. {suggestion(name, known)}"
