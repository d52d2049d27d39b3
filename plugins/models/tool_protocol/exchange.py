"""One request in one mode: what to send, and what to make of the answer. No I/O."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from hubbub.plugins.models.tool_protocol import answers, guided, writing
from hubbub.plugins.models.tool_protocol.echoes import is_echo
from hubbub.plugins.models.tool_protocol.reading import ReadCall, Reading, loads, read
from hubbub.plugins.models.tool_protocol.settings import Mode, Quirks
from hubbub.plugins.models.tool_protocol.shapes import Misfit, Shape
from hubbub.plugins.models.tool_protocol.toolset import Toolset
from hubbub.plugins.models.tool_protocol.writing import Messages, dumps, prompt
from hubbub.schemas import ModelMessage, ModelRequest, ModelResponse, ToolCall, well_formed

MAX_QUOTED = 2000  # of a faulty answer, when it is shown to the model again
CUT_OFF = "Your output was cut off before it ended. Send a shorter one."
COPIED = "That call is copied from someone's text, so it does not run. Answer in your own words."


@dataclass(frozen=True)
class Verdict:
    call: ToolCall
    fault: str = ""


@dataclass(frozen=True)
class Judged:
    """An answer, cleaned and checked."""

    response: ModelResponse
    text: str
    began_in_reasoning: bool
    verdicts: Sequence[Verdict] = ()
    misfit: str = ""
    """Why the text does not fit the request's `output_schema`."""

    @property
    def faults(self) -> list[str]:
        return list(filter(None, [*(verdict.fault for verdict in self.verdicts), self.misfit]))


@dataclass
class Exchange:
    request: ModelRequest
    tools: Toolset
    mode: Mode
    quirks: Quirks
    calls_in_text: bool = False
    corrections: list[ModelMessage] = field(default_factory=list)
    """Faulty answers so far, each followed by what was wrong with it."""

    def __post_init__(self) -> None:
        self.output = None if self.request.output_schema is None else Shape(self.request.output_schema)
        self.shown = self.tools.listed
        self.guided = self.mode == "json" and self.quirks.guided and not self.output
        if self.guided:
            self.shown = guided.chosen(self.shown, guided.request_in(self.request.messages))
        self.enveloped = self.mode == "json" and bool(self.shown)
        self.must_call = is_planned_call(self.request, self.quirks)

    def outgoing(self) -> ModelRequest:
        messages, output = self.request.messages, self.output
        rule = prompt("output", schema=dumps(output.schema)) if output else ""
        schema = output.constraint if output and not self.shown else None  # it would rule out a call
        if self.mode == "native":
            tools = [t.spec if t.sendable else replace(t.spec, name=self.tools.alias(t.spec.name)) for t in self.shown]
            sent = writing.aliased([*writing.concluded(messages, rule), *self.corrections], self.tools)
            sent = writing.spelt_out(sent) if self.calls_in_text else sent
            return self._with(sent, tools=tuple(tools), output_schema=schema)
        if self.guided and self.shown:
            sent = guided.with_examples(writing.written_out(messages, writing.as_json), self.shown[0].spec)
            schema = guided.bounded(writing.envelope(self.shown, None, guided.MAX_CALLS))
            return self._with([*sent, *self.corrections], tools=(), output_schema=schema)
        if self.guided and any(message.role == "tool" for message in messages):
            return self._with([*guided.with_results(messages), *self.corrections], tools=(), output_schema=None)
        if self.enveloped:
            schema = writing.envelope(self.shown, output.constraint if output else None)
            if self.must_call:
                schema = writing.envelope(self.shown, None, guided.MAX_CALLS)["anyOf"][0]
        write = writing.as_json if self.enveloped else writing.as_tags if self.shown else None
        guide = writing.guide(self.mode, self.shown) if self.shown else ""
        sent = writing.instructed(writing.concluded(writing.written_out(messages, write), rule), guide)
        return self._with([*sent, *self.corrections], tools=(), output_schema=schema)

    def without_tools(self) -> ModelRequest:
        """The last resort, which asks for a plain reply."""
        note = ModelMessage(role="user", content=prompt("plain"))
        return self._with([*writing.written_out(self.request.messages, None), note], tools=(), output_schema=None)

    def judge(self, response: ModelResponse) -> Judged:
        native, cut = response.message.tool_calls, response.truncated
        raw, reading = self._read(response)
        verdicts = [self._native(call, cut_off=cut and call is native[-1]) for call in native]
        if not native:  # or else the text only repeats them
            verdicts = [self._written(call, raw) for call in self._meant(reading.calls)]
        if self.guided:
            verdicts = list({(v.call.name, v.call.arguments, v.fault): v for v in verdicts}.values())
        if reading.text or self.output:  # asking again cannot mend these
            verdicts = [verdict for verdict in verdicts if self.tools and verdict.fault != COPIED]
        text, misfit = writing.without_reminder(reading.text) if self.quirks.sparing else reading.text, ""
        if self.output and not verdicts:
            try:
                if cut:
                    raise Misfit("it was cut off before it ended, so send a shorter one")
                text = well_formed(dumps(answers.value_in(raw, text, self.output)))
            except Misfit as error:
                misfit = f"The answer is wrong: {error}."
        return Judged(response, text, reading.began_in_reasoning, verdicts, misfit)

    def correct(self, judged: Judged) -> None:
        """Tell the model exactly what was wrong, in the next request."""
        message = judged.response.message
        if message.tool_calls and judged.verdicts and self.mode == "native":
            calls = tuple(verdict.call for verdict in judged.verdicts)
            self.corrections.append(replace(message, content=judged.text, tool_calls=calls))
            for verdict in judged.verdicts:
                said = prompt("again", faults=verdict.fault) if verdict.fault else prompt("sound")
                self.corrections.append(ModelMessage(role="tool", content=said, tool_call_id=verdict.call.id))
            return
        notes = [v.fault or f"{v.call.name} {v.call.arguments[:200]}: {prompt('sound')}" for v in judged.verdicts]
        faults = writing.inert("\n".join(dict.fromkeys(notes)) or judged.misfit)
        quoted = writing.as_tags(message)[-MAX_QUOTED:] or "(nothing)"
        self.corrections.append(replace(message, content=quoted, tool_calls=()))
        self.corrections.append(ModelMessage(role="user", content=prompt("again", faults=faults)))

    def _with(self, messages: Messages, **changes: Any) -> ModelRequest:
        if self.mode != "native" or not self.quirks.system_role or not changes["tools"]:
            messages = writing.alternating(messages, system_role=self.quirks.system_role)
        return replace(self.request, messages=tuple(messages), unlisted_tools=(), **changes)

    def _read(self, response: ModelResponse) -> tuple[str, Reading]:
        raw, cut = response.message.content, response.truncated
        reply = answers.reply_in(raw) if self.enveloped else None
        if reply is None:
            reading = read(raw, self.tools, truncated=cut)
            if not self.enveloped or reading.calls or (reply := answers.reply_in(reading.text)) is None:
                return raw, reading
        # The model chose to reply, so whatever looks like a call in there is not one.
        return reply, Reading(read(reply, {}, truncated=cut).text, (), False)

    def _meant(self, calls: Sequence[ReadCall]) -> Sequence[ReadCall]:
        if not self.guided:
            return calls
        request = guided.request_in(self.request.messages)
        return [call for call in calls if not guided.is_invented(call.arguments, calls[0].arguments, request)]

    def _native(self, call: ToolCall, *, cut_off: bool) -> Verdict:
        if cut_off:
            return Verdict(call, CUT_OFF)
        try:
            arguments = loads(call.arguments) if call.arguments.strip() else None
            arguments = loads(arguments) if isinstance(arguments, str) else arguments  # encoded twice
        except ValueError as error:
            return Verdict(call, f"The arguments of {call.name} are not JSON: {error}.")
        if not isinstance(arguments, dict | None):
            return Verdict(call, f"The arguments of {call.name} must be a JSON object.")
        return self._checked(call, arguments or {})

    def _written(self, found: ReadCall, raw: str) -> Verdict:
        call = ToolCall(id=new_call_id(), name=found.name, arguments="{}")
        if is_echo(found, raw, self.request.messages):
            return Verdict(call, COPIED)
        if found.fault:
            return Verdict(call, f"The call of {found.name[:100] or 'a tool'} cannot be read: {found.fault}.")
        return self._checked(call, found.arguments)

    def _checked(self, call: ToolCall, arguments: dict[str, Any]) -> Verdict:
        if self.guided and call.name in self.tools:
            arguments = guided.pruned(arguments, self.tools[call.name], guided.request_in(self.request.messages))
        try:
            name, arguments = self.tools.checked(call.name, arguments)
        except Misfit as misfit:
            return Verdict(call, str(misfit))
        return Verdict(replace(call, name=name, arguments=well_formed(dumps(arguments))))


def is_planned_call(request: ModelRequest, quirks: Quirks) -> bool:
    """A plan has named the tool. Left a choice, such a model makes up the result, or says that it has no access."""
    return quirks.sparing and request.stage == "arguments" and len(request.tools) == 1


def new_call_id() -> str:
    return os.urandom(5).hex()[:9]  # Mistral takes nine letters or digits, and nothing else
