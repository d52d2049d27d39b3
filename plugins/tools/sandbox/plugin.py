"""The `sandbox` plugin: each tool call is allowed, denied, or put to an owner."""

import json
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from hubbub.kernel import Agent, Instance, Manifest, command, hookimpl
from hubbub.plugins.tools.sandbox.rules import Config, ever_allowed, permission, resolved
from hubbub.schemas import (
    Clock,
    CommandCall,
    Denied,
    Message,
    Namespace,
    Phrase,
    Sandbox,
    Store,
    Table,
    Tool,
    ToolRequest,
    Turns,
    Value,
)

NAMESPACE = Namespace("sandbox")
CODES = Table("sandbox", "codes", str)  # (code,): the agent that asks

MAY_I = Phrase(
    "May I run this?\n{call}\nAn owner can answer {prefix}approve {code} or {prefix}deny {code}",
    "可以执行这个操作吗？\n{call}\n管理员可以回复 {prefix}approve {code} 或 {prefix}deny {code}",
)
OWNERS_ONLY = Phrase("Only an owner can answer that.", "只有管理员才能批准或拒绝。")
NO_REQUEST = Phrase("No request waits under that code.", "这个编号下没有待批准的请求。")

_CODE_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"


class Question(Value, frozen=True):
    code: str
    call: str


@dataclass(frozen=True)
class RuleSandbox:
    config: Config
    instance: Instance
    agent: Agent
    clock: Clock

    def offered(self, tools: Sequence[Tool], messages: Sequence[Message]) -> Sequence[Tool]:
        return [tool for tool in tools if ever_allowed(self.config, tool.spec.name, tool.action)]

    async def authorize(self, request: ToolRequest) -> None:
        verdict = permission(self.config, request.tool.spec.name, request.tool.action, self._targets(request))
        if verdict == "deny":
            raise Denied("the sandbox's rules forbid this call")
        if verdict == "ask":
            await self._ask(request)

    def _targets(self, request: ToolRequest) -> list[str]:
        values = [request.arguments.get(name) for name in request.tool.targets]
        flat = [item for value in values for item in (value if isinstance(value, list) else [value])]
        targets = [str(item) for item in flat if item is not None]
        is_path = (request.tool.action or "").startswith("fs_")
        return [resolved(target, self.instance.folder) for target in targets] if is_path else targets

    async def _ask(self, request: ToolRequest) -> None:
        turn, name = request.turn, request.tool.spec.name
        if turn.messages[-1].unattended or not self.agent.members["owner"]:
            remedy = (
                f'Allow it in [plugins.{self.instance.name}]: rules = [{{ tool = "{name}", permission = "allow" }}]'
            )
            self.instance.log.warning("denied `%s`: it needs approval, and no owner can give it. %s", name, remedy)
            raise Denied("this call needs an owner's approval, and no owner can be asked")
        call = f"{name} {json.dumps(dict(request.arguments), ensure_ascii=False)}"

        async def mint() -> Question:
            code = "".join(secrets.choice(_CODE_LETTERS) for _ in range(6))
            turn.batch.put(CODES, (code,), self.agent.id, expires=self.clock.now() + self.config.approval_seconds)
            return Question(code, call)

        asked = await turn.step("question", Question, mint, kind="approval", durable=False)
        if asked.call != call:
            raise Denied("the call changed while it waited for approval")
        prefix = self.agent.command_prefix
        text = await turn.phrase(MAY_I.format(call=call, prefix=prefix, code=asked.code))
        approved = await turn.wait("approval", f"approval:{asked.code}", bool, self.config.approval_seconds, say=text)
        if not approved:
            raise Denied("nobody approved this call in time" if approved is None else "an owner refused this call")


@asynccontextmanager
async def open_sandbox(sandbox: RuleSandbox, store: Store) -> AsyncIterator[Sandbox]:
    await store.open(NAMESPACE)
    yield sandbox


@dataclass(frozen=True)
class Approvals:
    agent: Agent
    store: Store
    turns: Turns

    async def answer(self, call: CommandCall, approved: bool) -> Phrase | None:
        code = call.arguments.lower()
        asker = await self.store.get(CODES, (code,))
        if not (asker.value == self.agent.id if asker else call.first):
            return None
        if "owner" not in call.roles:
            return OWNERS_ONLY
        return None if await self.turns.wake(f"approval:{code}", approved) else NO_REQUEST


@command("approve", zh="批准这个编号的工具调用，仅限一次。", every_agent=True)
async def approve(call: CommandCall, approvals: Approvals) -> Phrase | None:
    """Let the tool call with this code run, once."""
    return await approvals.answer(call, True)


@command("deny", zh="拒绝这个编号的工具调用。", every_agent=True)
async def deny(call: CommandCall, approvals: Approvals) -> Phrase | None:
    """Refuse the tool call with this code."""
    return await approvals.answer(call, False)


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config, appends=("rules",))


@hookimpl
def services() -> list[object]:
    return [RuleSandbox, open_sandbox, Approvals]


@hookimpl
def commands() -> list[object]:
    return [approve, deny]
