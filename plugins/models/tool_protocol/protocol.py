"""The `ToolProtocol` service: ask, check, ask again with the fault, and in the end settle for a plain reply."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from hubbub.kernel import Instance
from hubbub.plugins.models.tool_protocol.discovery import Discovery
from hubbub.plugins.models.tool_protocol.drafts import Habit, streamer
from hubbub.plugins.models.tool_protocol.exchange import Exchange, Judged, Verdict, is_planned_call, new_call_id
from hubbub.plugins.models.tool_protocol.guided import announced_call, results_of_step
from hubbub.plugins.models.tool_protocol.settings import Config, Mode, Quirks, quirks_of
from hubbub.plugins.models.tool_protocol.toolset import Toolset, Workshop
from hubbub.plugins.models.tool_protocol.writing import spared
from hubbub.schemas import (
    Clock,
    MalformedOutput,
    Model,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    OnDraft,
    ToolCall,
    ToolsRefused,
    Usage,
)


@dataclass
class _Line:
    """The model, for the length of one request."""

    model: Model
    habit: Habit
    clock: Clock
    on_draft: OnDraft | None
    usage: Usage

    async def ask(self, exchange: Exchange, request: ModelRequest) -> Judged:
        on_text = None
        if self.on_draft and not exchange.output:
            enveloped = request.output_schema is not None
            on_text = streamer(self.on_draft, exchange.tools, self.habit, self.clock, enveloped=enveloped)
        response = await self.model.complete(request, on_text)
        self.usage += response.usage
        judged, message = exchange.judge(response), response.message
        if request.output_schema is not None or not message.content:  # a grammar leaves no room for reasoning
            return judged
        if not response.truncated:
            self.habit.learn(judged.began_in_reasoning)
        elif self.habit.starts_in_reasoning and not _reasoning_ended(message, judged):
            return exchange.judge(replace(response, message=replace(message, content="")))  # all of it is reasoning
        return judged

    def result(self, judged: Judged, calls: Sequence[ToolCall] = ()) -> ModelResponse:
        response = judged.response
        message = replace(response.message, content=judged.text, tool_calls=tuple(calls))
        return replace(response, message=message, truncated=response.truncated and not calls, usage=self.usage)


class AnyModelProtocol:
    def __init__(self, config: Config, instance: Instance, discovery: Discovery, clock: Clock) -> None:
        self._config, self._log, self._discovery, self._clock = config, instance.log, discovery, clock
        self._workshop = Workshop()
        self._known: dict[tuple[str, str], tuple[Quirks, Habit]] = {}

    async def complete(self, model: Model, request: ModelRequest, on_draft: OnDraft | None = None) -> ModelResponse:
        quirks, habit = await self._known_of(model)
        line = _Line(model, habit, self._clock, on_draft, Usage())
        if quirks.sparing and (results := results_of_step(request)):
            return ModelResponse(message=ModelMessage(role="assistant", content=results), model=model.profile.model)
        if quirks.sparing:
            mode = quirks.mode if model.profile.tool_calling == "auto" else model.profile.tool_calling
            overlooks = mode == "text" or (mode != "json" and request.wanted_tools is not None)
            request = spared(request, reminded=overlooks and request.stage != "arguments")
        exchange, judged = await self._first_answer(line, request, quirks)
        if quirks.sparing and not judged.verdicts and (announced := announced_call(request, judged.text)):
            exchange, judged = await self._first_answer(line, announced, quirks)
        if exchange.mode == "native" and judged.verdicts:
            habit.calls_in_text = not judged.response.message.tool_calls
        if on_draft or habit.kept is not None:  # where nothing streams, it is not worth a commit
            await self._keep(model, habit)
        if not judged.faults:
            return line.result(judged, [verdict.call for verdict in judged.verdicts])
        verdicts, source = judged.verdicts, judged
        for _ in range(self._config.repairs):
            self._log.info("asking the model again", extra={"model": model.profile.name, "faults": len(judged.faults)})
            exchange.correct(judged)
            judged = await line.ask(exchange, exchange.outgoing())
            source = source if _sound(verdicts) else judged
            verdicts = _merged(verdicts, judged.verdicts)
            if not judged.faults:
                break
        if (calls := _sound(verdicts)) or not judged.faults:
            return line.result(source, calls)
        if exchange.output:
            raise MalformedOutput(f"The model gave no answer that fits the schema. {judged.faults[0]}", judged.text)
        self._log.warning("the model made no valid call, and answers without", extra={"model": model.profile.name})
        return line.result(await line.ask(exchange, exchange.without_tools()))

    async def _first_answer(self, line: _Line, request: ModelRequest, quirks: Quirks) -> tuple[Exchange, Judged]:
        """In the mode that is set or, for `auto`, that turns out to work."""
        profile, tools = line.model.profile, Toolset(request, self._workshop)

        async def ask(mode: Mode) -> tuple[Exchange, Judged]:
            exchange = Exchange(request, tools, mode, quirks, line.habit.calls_in_text)
            return exchange, await line.ask(exchange, exchange.outgoing())

        mode = quirks.mode if profile.tool_calling == "auto" else profile.tool_calling
        if is_planned_call(request, quirks):
            return await ask("json")
        if mode != "auto":
            return await ask(mode)
        if await self._discovery.takes_tools(profile) is False:
            return await ask("text")
        try:
            exchange, judged = await ask("native")
        except ToolsRefused as error:
            await self._discovery.note(profile, takes_tools=False, reason=str(error))
            return await ask("text")
        if request.tools:
            line.usage += await self._discovery.review(line.model, request, judged.response)
            if not judged.verdicts and await self._discovery.takes_tools(profile) is False:
                return await ask("text")
        return exchange, judged

    async def _keep(self, model: Model, habit: Habit) -> None:
        if (learnt := habit.starts_in_reasoning) is not None and learnt != habit.kept:
            habit.kept = learnt
            await self._discovery.note_habit(model.profile, starts_in_reasoning=learnt)

    async def _known_of(self, model: Model) -> tuple[Quirks, Habit]:
        key = model.profile.name, model.profile.model
        if key not in self._known:
            quirks = quirks_of(model.profile.model, self._config)
            if (starts := quirks.starts_in_reasoning) is None:
                starts = await self._discovery.starts_in_reasoning(model.profile)
            self._known.setdefault(key, (quirks, Habit(starts, kept=starts)))
        return self._known[key]


def _reasoning_ended(message: ModelMessage, judged: Judged) -> bool:
    return judged.began_in_reasoning or "</think>" in message.content or any(message.provider_fields.values())


def _sound(verdicts: Sequence[Verdict]) -> list[ToolCall]:
    return [verdict.call for verdict in verdicts if not verdict.fault]


def _merged(earlier: Sequence[Verdict], later: Sequence[Verdict]) -> list[Verdict]:
    """Sound calls are kept, once even if they are sent again. The corrections stand where the first fault did."""
    kept = [verdict for verdict in earlier if not verdict.fault]
    spellings, ids = {(v.call.name, v.call.arguments) for v in kept}, {v.call.id for v in kept}
    new = [
        Verdict(replace(v.call, id=new_call_id()), v.fault) if v.call.id in ids else v
        for v in later
        if (v.call.name, v.call.arguments) not in spellings
    ]
    at = next((index for index, verdict in enumerate(earlier) if verdict.fault), len(kept))
    return [*kept[:at], *new, *kept[at:]]
