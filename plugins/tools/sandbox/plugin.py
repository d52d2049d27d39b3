"""The `sandbox` plugin: each tool call is allowed, denied, or put to an owner."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from hubbub.kernel import Agent, Extensions, Instance, Manifest, hookimpl
from hubbub.plugins.tools.sandbox.answers import NAMESPACE, Answers, approve, deny
from hubbub.plugins.tools.sandbox.asking import Asker, Refusal
from hubbub.plugins.tools.sandbox.page import ApprovalsPage
from hubbub.plugins.tools.sandbox.rules import Rulebook, Standing
from hubbub.plugins.tools.sandbox.settings import Config, Permission
from hubbub.plugins.tools.sandbox.targets import targets_of
from hubbub.plugins.tools.sandbox.trail import Trail, note_outcome
from hubbub.schemas import Audit, Message, Sandbox, Store, Tool, ToolRequest

FORBIDDEN = "the sandbox's rules forbid this call"
UNCLEAR = "the sandbox cannot tell what this line would run, and a rule forbids some commands. Write it out plainly"


@dataclass(frozen=True)
class RuleSandbox:
    instance: Instance
    agent: Agent
    rulebook: Rulebook
    asker: Asker
    trail: Trail

    def offered(self, tools: Sequence[Tool], messages: Sequence[Message]) -> Sequence[Tool]:
        return self.rulebook.usable(self._standing(messages), tools) if tools else ()

    async def permission(self, request: ToolRequest) -> Permission:
        targets, _ = await targets_of(request, self.instance.folder)
        return self.rulebook.judge(self._standing(request.turn.messages), request.tool, targets).permission

    async def authorize(self, request: ToolRequest) -> None:
        targets, hidden = await targets_of(request, self.instance.folder)
        ruling = self.rulebook.judge(self._standing(request.turn.messages), request.tool, targets)
        try:
            if ruling.permission == "deny":
                raise Refusal("rule", FORBIDDEN if ruling.sure or request.tool.action != "cmd_exec" else UNCLEAR)
            code = await self.asker.ask(request, ruling, hidden) if ruling.permission == "ask" else ""
        except Refusal as refusal:
            await self.trail.denies(request, refusal.code, refusal.outcome, str(refusal))
            raise
        await self.trail.begins(request, code, hidden)

    def _standing(self, messages: Sequence[Message]) -> Standing:
        roles = [held for message in messages for held in (self.agent.roles_of(message), *message.asked_with)]
        return self.rulebook.standing(messages[-1].chat, roles)


@asynccontextmanager
async def open_sandbox(
    sandbox: RuleSandbox, config: Config, extensions: Extensions, store: Store, audit: Audit
) -> AsyncIterator[Sandbox]:
    for problem in config.idle_rules(extensions.tools.values()):
        sandbox.instance.log.warning("a rule does nothing: %s", problem)
    await store.open(NAMESPACE)
    await audit.note_config()
    yield sandbox


@hookimpl
def manifest() -> Manifest:
    return Manifest(
        config=Config, appends=("rules",), fallbacks={Audit: ("audit", lambda _: {})}, verify=Config.unknown_roles
    )


@hookimpl
def services() -> list[object]:
    return [Rulebook, Trail, Asker, RuleSandbox, open_sandbox, Answers, ApprovalsPage]


@hookimpl
def middleware() -> list[object]:
    return [note_outcome]


@hookimpl
def commands() -> list[object]:
    return [approve, deny]
