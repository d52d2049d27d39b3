"""Tool calls: each is checked, authorised, run within its limit, and never run twice unless that is safe."""

import itertools
import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

import pydantic_core
import trio

from hubbub.kernel import Extensions, Instance, backoff, redact
from hubbub.plugins.reasoning.brain.breaker import Breakers
from hubbub.plugins.reasoning.brain.catalog import FOUND, SEARCH, Catalog
from hubbub.plugins.reasoning.brain.parallel import Footprint, side_by_side
from hubbub.plugins.reasoning.brain.relevance import ranked
from hubbub.plugins.reasoning.brain.settings import Config
from hubbub.schemas import (
    TOOL_CALL,
    Conflict,
    Denied,
    Message,
    OutcomeUnknown,
    Sandbox,
    StoreError,
    Tool,
    Toolbox,
    ToolCall,
    ToolError,
    ToolRequest,
    ToolResult,
    Turn,
    Value,
    well_formed,
)

MAX_RESULT_CHARACTERS = 1_000_000  # of what is stored; the window takes less
_OF_THE_ARGUMENTS = ValueError, TypeError, LookupError, ArithmeticError, FileNotFoundError, PermissionError


class ToolUse(Value, frozen=True, kw_only=True):
    """A tool step's result."""

    name: str
    arguments: str
    result: ToolResult


@dataclass(frozen=True)
class GuardedToolbox(Toolbox):
    config: Config
    instance: Instance
    extensions: Extensions
    catalog: Catalog
    breakers: Breakers
    sandbox: Sandbox | None

    async def offered(self, messages: Sequence[Message]) -> Sequence[Tool]:
        return await self.catalog.offered(messages)

    async def use(self, turn: Turn, calls: Sequence[ToolCall]) -> Sequence[ToolResult]:
        tools, most = {SEARCH.name: self.catalog.search, **await self.catalog.all()}, self.config.max_calls_per_round
        prints = [_footprint(tools.get(call.name), call) for call in calls[:most]]
        jobs = [
            (
                [earlier for earlier in range(index) if prints[earlier].clashes(prints[index])],
                partial(self._step, turn, index + 1, tools.get(call.name), call),
            )
            for index, call in enumerate(calls[:most])
        ]
        results = await side_by_side(jobs, self.config.max_parallel_tools)
        return results + [_error(f"Not run: make at most {most} calls at a time.")] * len(calls[most:])

    async def _step(self, turn: Turn, number: int, tool: Tool | None, call: ToolCall) -> ToolResult:
        async def act() -> ToolUse:
            turn.enter("tool", f"{call.name} {call.arguments[:200]}")
            result = await (self._result(turn, tool, call) if tool else self._no_such_tool(turn, call.name))
            result = ToolResult(content=_storable(result.content), status=result.status)
            turn.enter("tool_result", f"{result.status}: {result.content[:200]}")
            return ToolUse(name=call.name, arguments=call.arguments, result=result)

        # Calls begin in any order, so each has a name of its own.
        name, given = f"tool {number}" if number > 1 else "tool", f"{call.name} {call.arguments}"
        return (await turn.step(name, ToolUse, act, kind="tool", given=given)).result

    async def _no_such_tool(self, turn: Turn, name: str) -> ToolResult:
        specs = [tool.spec for tool in await self.offered(turn.messages) if tool.listed]
        many = len(specs) > self.config.max_tools
        names = ", ".join(spec.name for spec in (ranked(specs, name)[:FOUND] if many else specs)) or "none"
        return _error(f"There is no tool {name!r}. The {'nearest' if many else 'tools'} are: {names}.")

    async def _result(self, turn: Turn, tool: Tool, call: ToolCall) -> ToolResult:
        try:
            request = ToolRequest(turn=turn, tool=tool, arguments=tool.validate(parse_arguments(call.arguments)))
        except ValueError as error:
            return _error(f"Not run, as the arguments are wrong: {error}")
        try:
            return await self.extensions.through(TOOL_CALL, request, self._run)
        except Denied as denial:
            return ToolResult(content=f"Denied: {denial}", status="denied")
        except ToolError as error:
            return _error(redact(str(error)))
        except OutcomeUnknown:
            text = "The outcome is unknown: a restart interrupted this call, and it may or may not have taken effect."
            return ToolResult(content=text, status="unknown")

    async def _run(self, request: ToolRequest) -> ToolResult:
        tool, name = request.tool, request.tool.spec.name
        await self._authorize(request)
        if seconds := self.breakers.seconds_left(name):
            return _error(f"Not run: this tool keeps failing, and rests for {math.ceil(seconds)} s. Try another way.")
        self.breakers.begin(name)
        for failures in itertools.count(1):
            result, broken = await self._attempt(request)
            if not broken or result.status == "unknown" or not tool.idempotent or failures > self.config.tool_retries:
                break
            await trio.sleep(backoff(failures, most=5))
        (self.breakers.failed if broken else self.breakers.succeeded)(name)
        return result

    async def _attempt(self, request: ToolRequest) -> tuple[ToolResult, bool]:
        """The result, and whether the fault lies with the tool and not with this call's arguments."""
        tool, began = request.tool, False
        try:
            async with nullcontext() if tool.read_only else request.turn.effect(idempotent=tool.idempotent):
                began = True
                with trio.fail_after(tool.timeout_seconds) as limit:
                    return ToolResult(content=_as_text(await tool.run(request.arguments, request.turn))), False
        except ToolError as error:
            return _error(redact(str(error))), False
        except Exception as error:
            if not began or isinstance(error, Denied | OutcomeUnknown):
                raise
            if limit.cancelled_caught:
                doubt = "" if tool.read_only else ", and may or may not have taken effect"
                return ToolResult(
                    content=f"The tool timed out after {tool.timeout_seconds:g} s{doubt}.", status="unknown"
                ), True
            self.instance.log.warning("a tool failed", extra={"tool": tool.spec.name}, exc_info=True)
            text = f"The tool failed: {type(error).__name__}: {redact(str(error))}"
            return _error(text), not isinstance(error, _OF_THE_ARGUMENTS)

    async def _authorize(self, request: ToolRequest) -> None:
        """After all middleware, so that it judges the final request. A sandbox that fails denies."""
        if not self.sandbox:
            raise Denied("this agent has no sandbox, so no tool can run")
        try:
            await self.sandbox.authorize(request)
        except (Denied, ToolError, StoreError, Conflict):
            raise
        except Exception:
            self.instance.log.exception("the sandbox failed")
            raise Denied("the sandbox failed") from None


def _footprint(tool: Tool | None, call: ToolCall) -> Footprint:
    try:
        return Footprint.of(tool, parse_arguments(call.arguments)) if tool else Footprint()
    except ValueError:
        return Footprint()


def parse_arguments(text: str) -> dict[str, object]:
    try:
        arguments = pydantic_core.from_json(text, allow_inf_nan=False) if text.strip() else {}
    except ValueError as error:
        raise ValueError(f"they are not JSON ({error})") from None
    if not isinstance(arguments, dict):
        raise ValueError("they must be a JSON object")
    return arguments


def _storable(text: str) -> str:
    excess = len(text) - MAX_RESULT_CHARACTERS
    return well_formed(
        f"{text[:MAX_RESULT_CHARACTERS]}\n[{excess} more characters were not kept]" if excess > 0 else text
    )


def _error(text: str) -> ToolResult:
    return ToolResult(content=text, status="error")


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value or "(no output)"
    if value is None:
        return "Done."
    return pydantic_core.to_json(value, bytes_mode="base64", fallback=str).decode()
