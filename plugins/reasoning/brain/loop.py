"""The loop of EXECUTE: think, act, observe, and again, until the model answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from hubbub.plugins.reasoning.brain.catalog import described
from hubbub.plugins.reasoning.brain.errands import is_plain
from hubbub.plugins.reasoning.brain.inquiry import Inquiry
from hubbub.plugins.reasoning.brain.limits import LoopWatch
from hubbub.plugins.reasoning.brain.prompt import template
from hubbub.plugins.reasoning.brain.tidying import is_preamble
from hubbub.plugins.reasoning.brain.toolbox import parse_arguments
from hubbub.schemas import Block, ModelResponse, Round, Tool, ToolCall, ToolResult, ToolSpec

COMPARED = 2000
CUT_OFF = ToolResult(
    content="Not run: your output was cut off before this call ended. Send a shorter one.", status="error"
)


@dataclass
class Loop:
    inquiry: Inquiry
    stage: str
    task: str = ""
    findings: Sequence[Block] = ()
    first_tool: str = ""
    """The tool that a plan names. Then the first call only has to write its arguments."""
    way_out: ToolSpec | None = None
    """A tool that is never run: calling it ends the loop."""
    listens: bool = False
    only_reasons: bool = False
    """It is a step that names no tool, and works on the results of others."""
    gains: list[Block] = field(default_factory=list)
    """What its tools have achieved."""
    deeds: list[Block] = field(default_factory=list)
    """Each call that took effect or may have, for whoever takes over."""

    _answered: list[str] = field(default_factory=list, init=False)
    """What the model wrote beside its calls, and takes to have been said."""
    _set_aside: str = field(default="", init=False)
    """What it wrote before a result that may prove it wrong. It is not shown that again, and so answers anew."""

    async def run(self) -> ModelResponse | None:
        """The answer, or None if the model took the way out. Raises `Halt` at a limit."""
        watch, rounds = LoopWatch(self.inquiry.faculties.config), list[Round]()
        insisting = False
        while True:
            response = await self._think(rounds, insisting)
            calls, text = response.message.tool_calls, response.message.content
            if self.way_out and any(call.name == self.way_out.name for call in calls):
                return None
            if calls:
                watch.before_round()
                if self.listens and text and is_preamble(text):
                    self.inquiry.turn.preface(text)
                results = await self._act(response)
                kept = await self._beside(text, calls, results)
                sent = replace(response.message, content=kept, tool_calls=tuple(map(_sendable, calls)))
                rounds.append(Round(sent, tuple(result.content for result in results)))
                watch.after_round(sent.tool_calls, results)
            if (self.listens and await self.inquiry.listen()) or calls:  # an answer written without the news is dropped
                continue
            if (text := self._whole(text)) or (self.listens and self.inquiry.turn.optional):
                return replace(response, message=replace(response.message, content=text))
            watch.after_empty_answer()
            insisting = self.listens

    async def _beside(self, text: str, calls: Sequence[ToolCall], results: Sequence[ToolResult]) -> str:
        """What stays of the words beside some calls, in later requests."""
        if not self.listens or not text or is_preamble(text):
            return text
        tools = await self.inquiry.faculties.catalog.all()
        if any(result.status != "ok" for result in results):
            return ""
        if any(call.name not in tools or tools[call.name].read_only for call in calls):
            self._set_aside = text
            return ""
        self._answered.append(text)
        return text

    def _whole(self, last: str) -> str:
        """With each earlier part that the last does not say again."""
        parts = [*self._answered, last or self._set_aside]
        new = (part for at, part in enumerate(parts) if not any(_repeats(later, part) for later in parts[at + 1 :]))
        return "\n\n".join(filter(None, new))

    async def _think(self, rounds: Sequence[Round], insisting: bool) -> ModelResponse:
        inquiry, stage = self.inquiry, "arguments" if self.first_tool and not rounds else self.stage
        tools = await inquiry.tools(stage)
        topic = self.findings[-1].text if self.task else ""
        chosen = inquiry.shortlist(stage, tools, topic, rounds, bool(self.way_out), self.first_tool)
        listed, names = chosen.specs, {spec.name for spec in chosen.specs}
        hints = [Block("more tools, which search_tools gives you", "\n".join(map(described, chosen.related)))]
        if any("user_id" in spec.parameters.get("properties", ()) for spec in listed) and not inquiry.turn.chat.private:
            people = inquiry.writer.transcript.people
            hints.append(Block("user ids, for tools", "\n".join(f"{name}: {user}" for user, name in people.items())))
        return await inquiry.ask(
            stage,
            task=self._task(insisting, begun=bool(rounds)),
            hints=[hint for hint in hints if hint.text],
            findings=self.findings,
            rounds=rounds,
            tools=[self.way_out, *listed] if listed and self.way_out else listed,
            wanted=self._wanted(tools, chosen.wanted, begun=bool(rounds)),
            # Forbidden tools too: a call of one must reach the sandbox, which refuses it and keeps a record.
            unlisted=[tool.spec for name, tool in (await inquiry.faculties.catalog.all()).items() if name not in names],
        )

    def _wanted(self, tools: Sequence[Tool], likely: Sequence[str], *, begun: bool) -> list[str]:
        """What a model that needs leading is led to."""
        if self.first_tool:  # a question for the person is never pressed on it
            named = [tool for tool in tools if tool.spec.name == self.first_tool and tool.action != "ask_user"]
            return [] if begun and self.gains else [tool.spec.name for tool in named]
        if self.only_reasons:
            return []
        # What can be read from the person's own words is done afterwards, if the model leaves it.
        text = self.inquiry.own_text()
        plain = {tool.spec.name for tool in tools if self.listens and tool.errand and is_plain(tool.errand, text)}
        return [name for name in likely if name not in plain]

    def _task(self, insisting: bool, *, begun: bool) -> str:
        if self.first_tool and not begun:
            return f"{self.task}\n{template('call').format(name=self.first_tool)}"
        return template("no_echo") if insisting else self.task

    async def _act(self, response: ModelResponse) -> list[ToolResult]:
        calls, inquiry = response.message.tool_calls, self.inquiry
        with inquiry.heartbeat.rest():
            results = await inquiry.faculties.toolbox.use(inquiry.turn, calls[:-1] if response.truncated else calls)
        for call, result in zip(calls, results, strict=False):
            if result.status == "ok":
                self.gains.append(Block(call.name, result.content))
            if result.status in ("ok", "unknown"):
                self.deeds.append(Block("tool, already run", f"{call.name} {call.arguments[:500]}: {result.content}"))
        return [*results, *[CUT_OFF] * response.truncated]


def _repeats(later: str, earlier: str) -> bool:
    from rapidfuzz import fuzz

    return len(later) * 2 > len(earlier) and fuzz.token_set_ratio(later[:COMPARED], earlier[:COMPARED]) >= 70


def _sendable(call: ToolCall) -> ToolCall:
    """Many servers refuse a request whose earlier calls have arguments that are not JSON."""
    try:
        return call if parse_arguments(call.arguments) else replace(call, arguments="{}")
    except ValueError:
        return replace(call, arguments="{}")
