"""The `Brain`: it composes a turn's prompt, runs a strategy, and makes the best of a halt."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import trio

from hubbub.kernel import Agent, Extensions, Setup, suggestion
from hubbub.plugins.reasoning.brain import prompt
from hubbub.plugins.reasoning.brain.endings import SILENCE, so_far
from hubbub.plugins.reasoning.brain.inquiry import Faculties, Inquiry
from hubbub.plugins.reasoning.brain.lessons import Lessons
from hubbub.plugins.reasoning.brain.limits import Halt, Heartbeat
from hubbub.plugins.reasoning.brain.mind import TaskMind
from hubbub.plugins.reasoning.brain.settings import Config
from hubbub.plugins.reasoning.brain.strategies import BUILT_IN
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

SECTION_SECONDS = 10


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
        composed, leaning = await self._prompt(turn), await self._leaning(turn)
        inquiry = Inquiry(self.faculties, turn, Heartbeat(self.config.heartbeat_timeout_seconds), composed, leaning)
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
        if turn.optional and outcome.status == "COMPLETED" and SILENCE.search(outcome.text):
            return Outcome(reason="chose_silence")
        if (schema := turn.messages[-1].output_schema) is None or outcome.status != "COMPLETED":
            return outcome
        answer = Block("your answer", outcome.text)
        shaped = await inquiry.ask("reply", task=prompt.template("shape"), findings=[answer], schema=schema)
        return Outcome(text=shaped.message.content)

    async def _prompt(self, turn: Turn) -> Prompt:
        """The sections are recorded, so that a resume or a replay sees them as they were."""
        sections, texts = self.extensions.prompt_sections, dict[str, str]()
        context, wording = await turn.context(), Wording()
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
        has_tools = self.faculties.inference.profile().tools
        return prompt.build(instructions, wording.notes, turn, context, data, seen, has_tools)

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
    def _optional(self, what: str, name: str) -> Iterator[None]:
        try:
            with trio.fail_after(SECTION_SECONDS):
                yield
        except Exception:
            self.faculties.instance.log.exception(f"{what} failed, and is left out", extra={"section": name})

    async def _sections(self, turn: Turn) -> dict[str, str]:
        texts = {}
        for name, section in self.extensions.prompt_sections.items():
            with self._optional("a prompt section", name):
                texts[name] = well_formed(await section.function(turn) or "")
        return texts


def check_strategy(config: Config, setup: Setup) -> Iterator[tuple[str, str]]:
    """A plugin's own strategy has a name only once it runs."""
    if config.strategy not in BUILT_IN and not any(Strategy in kinds for kinds in setup.services.values()):
        yield "strategy", _unknown(config.strategy, BUILT_IN)


def _unknown(name: str, known: Mapping[str, Strategy]) -> str:
    return f"there is no strategy `{name}`. {suggestion(name, known)}"
