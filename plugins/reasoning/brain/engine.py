"""The `Brain`: it composes a turn's prompt, runs a strategy, and makes the best of a halt."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import trio

from hubbub.kernel import Agent, Extensions, Setup, suggestion
from hubbub.plugins.reasoning.brain import prompt
from hubbub.plugins.reasoning.brain.inquiry import Faculties, Inquiry
from hubbub.plugins.reasoning.brain.lessons import Lessons
from hubbub.plugins.reasoning.brain.limits import NOTICES, UNFINISHED, Halt, Heartbeat
from hubbub.plugins.reasoning.brain.mind import TaskMind
from hubbub.plugins.reasoning.brain.settings import Config
from hubbub.plugins.reasoning.brain.strategies import BUILT_IN
from hubbub.schemas import Block, Brain, Denied, InputError, Outcome, Prompt, Strategy, Turn, well_formed

SECTION_SECONDS = 10
SHOWN_GAINS = 8
GAIN_LENGTH = 300
SILENCE = re.compile(r"\A\W*+(silence|沉默)?\W*+\Z|\A\W{0,9}\[silence]|\[silence]\W*+\Z", re.IGNORECASE)


@dataclass
class Engine(Brain):
    config: Config
    agent: Agent
    extensions: Extensions
    faculties: Faculties
    lessons: Lessons
    strategies: Sequence[Strategy]

    def __post_init__(self) -> None:
        known: dict[str, Strategy] = {**BUILT_IN, **{strategy.name: strategy for strategy in self.strategies}}
        if self.config.strategy not in known:
            raise InputError(
                f"plugins.{self.faculties.instance.name}.strategy: {_unknown(self.config.strategy, known)}"
            )
        self._strategy = known[self.config.strategy]

    async def think(self, turn: Turn) -> Outcome:
        composed = await self._prompt(turn)
        inquiry = Inquiry(self.faculties, turn, Heartbeat(self.config.heartbeat_timeout_seconds), composed)
        mind, halt = TaskMind(inquiry, self.lessons), Halt("heartbeat_timeout")
        with inquiry.heartbeat.scope:
            try:
                return await self._finished(inquiry, await self._strategy.run(mind))
            except Halt as caught:
                halt = caught
        return Outcome(
            text=await self._so_far(inquiry, mind.gains, halt), status="FAILED", reason=halt.reason, error=str(halt)
        )

    async def _finished(self, inquiry: Inquiry, outcome: Outcome) -> Outcome:
        turn = inquiry.turn
        if turn.optional and outcome.status == "COMPLETED" and SILENCE.search(outcome.text):
            return Outcome(reason="chose_silence")
        if (schema := turn.messages[-1].output_schema) is None or outcome.status != "COMPLETED":
            return outcome
        answer = Block("your answer", outcome.text)
        shaped = await inquiry.ask("reply", task=prompt.template("shape"), findings=[answer], schema=schema)
        return Outcome(text=shaped.message.content)

    async def _so_far(self, inquiry: Inquiry, gains: Sequence[Block], halt: Halt) -> str:
        """Why it stopped, and what was achieved: in the model's words if it can be asked, and else as a list."""
        if not gains and halt.reason not in NOTICES:  # the chat has had its notice, or needs none
            return ""
        notice, told = await inquiry.turn.phrase(NOTICES.get(halt.reason, UNFINISHED)), ""
        if gains and halt.reason in NOTICES.keys() - {"heartbeat_timeout", "request_too_long"}:
            findings = [Block("achieved", _labelled(gain)) for gain in gains[-SHOWN_GAINS:]]
            try:
                told = (await inquiry.ask("reply", task=prompt.template("so_far"), findings=findings)).message.content
            except (Halt, Denied):
                told = ""
        lines = (f"- {' '.join(_labelled(gain)[:GAIN_LENGTH].split())}" for gain in gains[-SHOWN_GAINS:])
        return "\n".join([notice, *(dict.fromkeys(lines) if SILENCE.search(told) else [told])])

    async def _prompt(self, turn: Turn) -> Prompt:
        """The sections are recorded, so that a resume or a replay sees them as they were."""
        sections, texts = self.extensions.prompt_sections, dict[str, str]()
        if sections:
            texts = await turn.step(
                "sections", dict[str, str], partial(self._sections, turn), kind="recall", durable=False
            )
        data = {name: text for name, text in texts.items() if name not in sections or sections[name].per_turn}
        instructions = [self.agent.instructions, *(text for name, text in texts.items() if name not in data)]
        return prompt.build(instructions, turn, await turn.context(), data, self.faculties.inference.profile().tools)

    async def _sections(self, turn: Turn) -> dict[str, str]:
        texts = {}
        for name, section in self.extensions.prompt_sections.items():
            try:
                with trio.fail_after(SECTION_SECONDS):
                    texts[name] = well_formed(await section.function(turn) or "")
            except Exception:
                self.faculties.instance.log.exception(
                    "a prompt section failed, and is left out", extra={"section": name}
                )
        return texts


def _labelled(gain: Block) -> str:
    return f"{gain.source}: {gain.text}" if gain.source else gain.text


def check_strategy(config: Config, setup: Setup) -> Iterator[tuple[str, str]]:
    """A plugin's own strategy has a name only once it runs."""
    if config.strategy not in BUILT_IN and not any(Strategy in kinds for kinds in setup.services.values()):
        yield "strategy", _unknown(config.strategy, BUILT_IN)


def _unknown(name: str, known: Mapping[str, Strategy]) -> str:
    return f"there is no strategy `{name}`. {suggestion(name, known)}"
