"""The loop: ask the model, run the tools that it calls, and ask again until it answers."""

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import trio
from msgspec.structs import replace

from hubbub.kernel import Agent, Extensions, Instance
from hubbub.plugins.reasoning.brain import prompt, window
from hubbub.plugins.reasoning.brain.calls import Caller
from hubbub.plugins.reasoning.brain.catalog import Catalog, shortlist
from hubbub.plugins.reasoning.brain.settings import Config
from hubbub.plugins.reasoning.brain.toolbox import parse_arguments
from hubbub.schemas import (
    Brain,
    Inference,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    Outcome,
    Phrase,
    Toolbox,
    ToolCall,
    ToolSpec,
    Turn,
    well_formed,
)

MAX_SHRINKS = 3
SECTION_SECONDS = 10
LIMIT_NOTICE = Phrase("I could not finish this within my step limit.", "步骤已达上限，我没能完成这件事。")
TOO_LONG_NOTICE = Phrase("That is more than my model can take in.", "内容太长，我的模型处理不了。")
CUT_OFF = "Not run: your output was cut off before this call ended. Send a shorter one."
SILENCE = re.compile(r"\W*(silence|沉默)\W*|.*\[silence]\W*|\[silence].*", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Loop(Brain):
    config: Config
    instance: Instance
    agent: Agent
    extensions: Extensions
    inference: Inference
    caller: Caller
    toolbox: Toolbox
    catalog: Catalog

    async def think(self, turn: Turn) -> Outcome:
        profile = self.inference.profile()
        tools = [tool.spec for tool in await self.toolbox.offered(turn.messages)] if profile.tools else []
        parts = await self._prompt(turn, has_tools=bool(tools))
        budget = profile.context_tokens - profile.answer_tokens
        rounds: list[window.Round] = []
        empties = shrinks = 0
        while len(rounds) < self.config.max_steps:
            attempt = await self.caller.call(turn, request := await self._request(parts, rounds, tools, budget))
            if response := attempt.response:
                text = response.message.content
                if response.message.tool_calls:
                    rounds.append(await self._use_tools(turn, response))
                if added := await turn.listen():  # an answer written without it is dropped
                    parts = dataclasses.replace(parts, question=f"{parts.question}\n{prompt.said(added)}")
                elif response.message.tool_calls:
                    pass
                elif turn.optional and (not text or SILENCE.fullmatch(text)):
                    return Outcome(reason="chose_silence")
                elif text:
                    return Outcome(text=text, reason="length" if response.truncated else "completed")
                elif (empties := empties + 1) > self.config.empty_retries:
                    return Outcome(status="FAILED", reason="empty_answer", error="the model gave only empty answers")
            elif attempt.failure != "request_too_long":
                return Outcome(status="FAILED", reason=attempt.failure, error=attempt.error)
            elif (shrinks := shrinks + 1) <= MAX_SHRINKS:
                budget = min(budget, window.size(request)) // 2
            else:
                notice = await turn.phrase(TOO_LONG_NOTICE)
                return Outcome(text=notice, status="FAILED", reason=attempt.failure, error=attempt.error)
        notice = await turn.phrase(LIMIT_NOTICE)
        return Outcome(text=notice, status="FAILED", reason="max_steps", error="the turn reached max_steps")

    async def _request(
        self, parts: prompt.Prompt, rounds: Sequence[window.Round], tools: Sequence[ToolSpec], budget: int
    ) -> ModelRequest:
        topic = "\n".join([parts.question[-1000:], *(m.content[:500] for past in parts.history[-1:] for m in past)])
        listed = shortlist(tools, topic, rounds, self.config.max_tools, budget // 2)
        request = window.fit(parts, rounds, listed, budget)
        # Forbidden tools too: a call of one must reach the sandbox, which refuses it and keeps a record.
        names, known = {spec.name for spec in listed}, await self.catalog.all()
        return replace(request, unlisted_tools=tuple(tool.spec for name, tool in known.items() if name not in names))

    async def _use_tools(self, turn: Turn, response: ModelResponse) -> window.Round:
        calls = response.message.tool_calls
        whole = calls[:-1] if response.truncated else calls
        results = [result.content for result in await self.toolbox.use(turn, whole)] + [CUT_OFF] * response.truncated
        return [
            replace(response.message, tool_calls=tuple(map(_sendable, calls))),
            *(
                ModelMessage(role="tool", content=prompt.fenced("tool", result), tool_call_id=call.id)
                for call, result in zip(calls, results, strict=True)
            ),
        ]

    async def _prompt(self, turn: Turn, has_tools: bool) -> prompt.Prompt:
        instructions, data = [self.agent.instructions], {}
        for name, section in self.extensions.prompt_sections.items():
            write = partial(self._section, name, turn)
            if section.per_turn:
                data[name] = await turn.step(f"section:{name}", str, write, kind="recall", durable=False)
            else:
                instructions.append(await write())
        return prompt.build(instructions, turn, await turn.context(), data, has_tools)

    async def _section(self, name: str, turn: Turn) -> str:
        try:
            with trio.fail_after(SECTION_SECONDS):
                return well_formed(await self.extensions.prompt_sections[name].function(turn) or "")
        except Exception:
            self.instance.log.exception("a prompt section failed, and is left out", extra={"section": name})
            return ""


def _sendable(call: ToolCall) -> ToolCall:
    """Many servers refuse a request whose earlier calls have arguments that are not JSON."""
    try:
        return call if parse_arguments(call.arguments) else replace(call, arguments="{}")
    except ValueError:
        return replace(call, arguments="{}")
