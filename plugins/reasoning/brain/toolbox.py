"""One tool call: checked, authorised, run within its limit, and never run twice."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import pydantic_core
import trio

from hubbub.kernel import Extensions, Instance, redact
from hubbub.plugins.reasoning.brain.window import cut
from hubbub.schemas import (
    TOOL_CALL,
    Conflict,
    Denied,
    OutcomeUnknown,
    Sandbox,
    StoreError,
    ToolCall,
    ToolRequest,
    ToolResult,
    ToolSpec,
    Turn,
    Value,
    well_formed,
)

MAX_RESULT_TOKENS = 300_000  # of what is stored; the window takes less


class ToolUse(Value, frozen=True, kw_only=True):
    """A tool step's result."""

    name: str
    arguments: str
    result: ToolResult


@dataclass(frozen=True)
class Toolbox:
    instance: Instance
    extensions: Extensions
    sandbox: Sandbox | None

    def offered(self, turn: Turn) -> Sequence[ToolSpec]:
        tools = list(self.extensions.tools.values())
        return [tool.spec for tool in self.sandbox.offered(tools, turn.messages)] if self.sandbox else []

    async def use(self, turn: Turn, call: ToolCall, *, cut_off: bool) -> ToolResult:
        async def act() -> ToolUse:
            turn.enter("tool", f"{call.name} {call.arguments[:200]}")
            result = await self._result(turn, call, cut_off)
            result = ToolResult(content=cut(well_formed(result.content), MAX_RESULT_TOKENS), status=result.status)
            turn.enter("tool_result", f"{result.status}: {result.content[:200]}")
            return ToolUse(name=call.name, arguments=call.arguments, result=result)

        return (await turn.step("tool", ToolUse, act, kind="tool")).result

    async def _result(self, turn: Turn, call: ToolCall, cut_off: bool) -> ToolResult:
        if cut_off:
            return _error("Not run: your output was cut off before this call ended. Send a shorter one.")
        if not (tool := self.extensions.tools.get(call.name)):
            names = ", ".join(spec.name for spec in self.offered(turn)) or "none"
            return _error(f"There is no tool {call.name!r}. The tools are: {names}.")
        try:
            request = ToolRequest(turn=turn, tool=tool, arguments=tool.validate(parse_arguments(call.arguments)))
        except ValueError as error:
            return _error(f"Not run, as the arguments are wrong: {error}")
        try:
            return await self.extensions.through(TOOL_CALL, request, self._run)
        except Denied as denial:
            return ToolResult(content=f"Denied: {denial}", status="denied")
        except OutcomeUnknown:
            text = "The outcome is unknown: a restart interrupted this call, and it may or may not have taken effect."
            return ToolResult(content=text, status="unknown")

    async def _run(self, request: ToolRequest) -> ToolResult:
        tool = request.tool
        await self._authorize(request)
        began = False
        try:
            async with nullcontext() if tool.read_only else request.turn.effect(idempotent=tool.idempotent):
                began = True
                with trio.fail_after(tool.timeout_seconds) as limit:
                    return ToolResult(content=_as_text(await tool.run(request.arguments, request.turn)))
        except Exception as error:
            if not began or isinstance(error, Denied | OutcomeUnknown):
                raise
            if limit.cancelled_caught:
                text = f"The tool timed out after {tool.timeout_seconds:g} s, and may or may not have taken effect."
                return ToolResult(content=text, status="unknown")
            self.instance.log.warning("a tool failed", extra={"tool": tool.spec.name}, exc_info=True)
            return _error(f"The tool failed: {type(error).__name__}: {redact(str(error))}")

    async def _authorize(self, request: ToolRequest) -> None:
        """After all middleware, so that it judges the final request. A sandbox that fails denies."""
        if not self.sandbox:
            raise Denied("this agent has no sandbox, so no tool can run")
        try:
            await self.sandbox.authorize(request)
        except (Denied, StoreError, Conflict):
            raise
        except Exception:
            self.instance.log.exception("the sandbox failed")
            raise Denied("the sandbox failed") from None


def parse_arguments(text: str) -> dict[str, object]:
    try:
        arguments = pydantic_core.from_json(text, allow_inf_nan=False) if text.strip() else {}
    except ValueError as error:
        raise ValueError(f"they are not JSON ({error})") from None
    if not isinstance(arguments, dict):
        raise ValueError("they must be a JSON object")
    return arguments


def _error(text: str) -> ToolResult:
    return ToolResult(content=text, status="error")


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value or "(no output)"
    if value is None:
        return "Done."
    return pydantic_core.to_json(value, bytes_mode="base64", fallback=str).decode()
