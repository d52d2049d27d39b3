"""One task's questions to the model: each is composed, given a stance, fitted and made a step."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from hubbub.kernel import Instance
from hubbub.plugins.reasoning.brain.calls import Caller
from hubbub.plugins.reasoning.brain.catalog import Catalog
from hubbub.plugins.reasoning.brain.limits import Halt, Heartbeat
from hubbub.plugins.reasoning.brain.prompt import PromptWriter
from hubbub.plugins.reasoning.brain.settings import Config
from hubbub.plugins.reasoning.brain.shortlist import Shortlist, shortlist
from hubbub.plugins.reasoning.brain.tidying import Tidier
from hubbub.schemas import (
    Block,
    Budget,
    Inference,
    Message,
    ModelResponse,
    Perception,
    Prompt,
    Round,
    Thinking,
    Tool,
    Toolbox,
    ToolSpec,
    Turn,
    safe_name,
)

MAX_REFUSALS = 3


@dataclass(frozen=True)
class Faculties:
    config: Config
    instance: Instance
    inference: Inference
    caller: Caller
    toolbox: Toolbox
    catalog: Catalog
    budget: Budget | None
    thinking: Thinking | None


@dataclass
class Inquiry:
    """A plan's step works on a copy, so that what it learns of the window does not depend on another's timing."""

    faculties: Faculties
    turn: Turn
    heartbeat: Heartbeat
    writer: PromptWriter
    prompt: Prompt
    leaning: Mapping[str, float]
    perception: Perception | None = None
    refusals: int = 0
    added: Sequence[Message] = ()

    def own_text(self) -> str:
        """What its senders have written, without the agent's name before it."""
        text = self.writer.said([*self.turn.messages, *self.added])
        names = "|".join(map(re.escape, self.turn.messages[-1].names_for(self.writer.agent.names)))
        return re.sub(rf"(?i)\A@?(?:{names})(?:\s*[,:，：、]\s*|\s+|(?=[\u3400-\u9fff]))", "", text)

    async def listen(self) -> bool:
        """Whether the sender has added something."""
        if added := await self.turn.listen():
            self.prompt = replace(self.prompt, question=f"{self.prompt.question}\n{self.writer.said(added)}")
            self.added = [*self.added, *added]
        return bool(added)

    async def tools(self, stage: str) -> Sequence[Tool]:
        """Asked anew for each call, since a task may install a skill."""
        if not self.faculties.inference.profile(stage).tools:
            return ()
        with self.heartbeat.rest():
            return await self.faculties.toolbox.offered(self.turn.messages)

    def shortlist(
        self,
        stage: str,
        tools: Sequence[Tool],
        topic: str = "",
        rounds: Sequence[Round] = (),
        spare: int = 0,
        first: str = "",
    ) -> Shortlist:
        """`topic` is a plan's step, and `first` the tool that it starts with."""
        profile, prompt = self.faculties.inference.profile(stage), self.prompt
        text = "\n".join([topic[:500], prompt.question[-1000:]])
        shown = [block.text for block in (*prompt.recalled, *prompt.findings)]
        room = (profile.context_tokens - profile.answer_tokens) >> (1 + self.refusals)
        return shortlist(tools, text, shown, first, rounds, self.faculties.config.max_tools - spare, room)

    def tidier(self) -> Tidier:
        writer, askers = self.writer, [m for m in self.turn.messages if not m.chat.private]
        merged = len({message.sender.id for message in askers}) > 1  # then each name heads its own answer
        names = [writer.name, writer.context.bot_name, *(safe_name(m.sender.name) for m in askers if not merged)]
        return Tidier(names, self.own_text(), writer.transcript.namesakes())

    async def ask(
        self,
        stage: str,
        *,
        task: str = "",
        hints: Sequence[Block] = (),
        findings: Sequence[Block] = (),
        rounds: Sequence[Round] = (),
        tools: Sequence[ToolSpec] = (),
        wanted: Sequence[str] = (),
        unlisted: Sequence[ToolSpec] = (),
        schema: dict[str, Any] | None = None,
    ) -> ModelResponse:
        """Raises `Halt` if the model gives no answer."""
        own, turn, tidier = self.faculties, self.turn, self.tidier()
        stance = (
            own.thinking.stance(stage, self.prompt.question, self.perception, self.leaning) if own.thinking else None
        )
        whole = replace(
            self.prompt,
            task="\n".join(filter(None, [stance.guidance if stance else "", task])),
            recalled=(*self.prompt.recalled, *hints),
            findings=(*self.prompt.findings, *findings),
            rounds=tuple(rounds),
            tools=tuple(tools),
            unlisted_tools=tuple(unlisted),
            output_schema=schema,
        )
        while True:
            prompt = (
                await own.budget.fit(turn, whole, own.inference.profile(stage), self.refusals) if own.budget else whole
            )
            request = replace(
                prompt.request(),
                stage=stage,
                wanted_tools=tuple(wanted),
                output_schema=schema,
                temperature=stance.temperature if stance else None,
            )
            with self.heartbeat.rest():
                attempt = await own.caller.call(turn, request, stance, tidier.draft)
            if response := attempt.response:
                text = response.message.content
                text = tidier.tidy(text) if schema is None else text
                return replace(response, message=replace(response.message, content=text))
            if attempt.failure != "request_too_long" or not own.budget or self.refusals == MAX_REFUSALS:
                raise Halt(attempt.failure, attempt.error, attempt.rejected)
            self.refusals += 1
