"""The loop of EXECUTE: think, act, observe, and again, until the model answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from hubbub.plugins.reasoning.brain.inquiry import Inquiry
from hubbub.plugins.reasoning.brain.limits import LoopWatch
from hubbub.plugins.reasoning.brain.toolbox import parse_arguments
from hubbub.schemas import Block, ModelResponse, Round, ToolCall, ToolResult, ToolSpec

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
    gains: list[Block] = field(default_factory=list)
    """What its tools have achieved."""
    deeds: list[Block] = field(default_factory=list)
    """Each call that took effect or may have, for whoever takes over."""

    async def run(self) -> ModelResponse | None:
        """The answer, or None if the model took the way out. Raises `Halt` at a limit."""
        watch, rounds = LoopWatch(self.inquiry.faculties.config), list[Round]()
        while True:
            response = await self._think(rounds)
            calls, text = response.message.tool_calls, response.message.content
            if self.way_out and any(call.name == self.way_out.name for call in calls):
                return None
            if calls:
                watch.before_round()
                results = await self._act(response)
                sent = replace(response.message, tool_calls=tuple(map(_sendable, calls)))
                rounds.append(Round(sent, tuple(result.content for result in results)))
                watch.after_round(sent.tool_calls, results)
            if (self.listens and await self.inquiry.listen()) or calls:  # an answer written without the news is dropped
                continue
            if text or (self.listens and self.inquiry.turn.optional):
                return response
            watch.after_empty_answer()

    async def _think(self, rounds: Sequence[Round]) -> ModelResponse:
        inquiry, stage = self.inquiry, "arguments" if self.first_tool and not rounds else self.stage
        tools = await inquiry.tools(stage)
        listed = inquiry.shortlist(
            stage, tools, self.findings[-1].text if self.task else "", rounds, bool(self.way_out)
        )
        names = {spec.name for spec in listed}
        return await inquiry.ask(
            stage,
            task=self.task,
            findings=self.findings,
            rounds=rounds,
            tools=[*listed, self.way_out] if listed and self.way_out else listed,
            # Forbidden tools too: a call of one must reach the sandbox, which refuses it and keeps a record.
            unlisted=[tool.spec for name, tool in (await inquiry.faculties.catalog.all()).items() if name not in names],
        )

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


def _sendable(call: ToolCall) -> ToolCall:
    """Many servers refuse a request whose earlier calls have arguments that are not JSON."""
    try:
        return call if parse_arguments(call.arguments) else replace(call, arguments="{}")
    except ValueError:
        return replace(call, arguments="{}")
