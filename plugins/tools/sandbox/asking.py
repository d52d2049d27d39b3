"""Putting a call to those who may approve it, and waiting for their answer."""

import hashlib
import json
import secrets
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

import trio
from msgspec.structs import replace

from hubbub.kernel import Agent, Instance
from hubbub.plugins.tools.sandbox.answers import PENDING, Pending, wait_key
from hubbub.plugins.tools.sandbox.rules import Ruling
from hubbub.plugins.tools.sandbox.settings import Config
from hubbub.plugins.tools.sandbox.showing import as_json
from hubbub.plugins.tools.sandbox.targets import targets_of
from hubbub.plugins.tools.sandbox.trail import acting_on, entry_for
from hubbub.schemas import (
    Approver,
    Audit,
    Button,
    Chat,
    Clock,
    Dashboard,
    Denied,
    Inbox,
    Outbox,
    Part,
    Phrase,
    Segment,
    Text,
    ToolRequest,
    Turn,
    Value,
)

MAY_I = Phrase(
    "May I run this?\n{call}\n{who} can answer {prefix}approve {code} or {prefix}deny {code}",
    "可以执行这个操作吗？\n{call}\n{who}可以回复 {prefix}approve {code} 或 {prefix}deny {code}",
)
MAY_THEY = Phrase(
    "May I run this for someone in another chat?\n{call}\nAnswer {prefix}approve {code} or {prefix}deny {code}",
    "另一个聊天里有人请求执行这个操作，可以吗？\n{call}\n请回复 {prefix}approve {code} 或 {prefix}deny {code}",
)
BUTTONS = {"approve": Phrase("Approve", "批准"), "deny": Phrase("Deny", "拒绝")}
AN_OWNER = Phrase("An owner", "管理员")
AN_APPROVER = Phrase("An owner or an approver", "管理员或指定的审批人")
ACTS_ON = Phrase("acts on: {targets}", "实际对象：{targets}")
ASKED_BY = Phrase("asked by {users} in {chat}", "由 {users} 在 {chat} 发起")

_CODE_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"


class Refusal(Denied):
    """`outcome` is the audit log's word for it."""

    def __init__(self, outcome: str, reason: str, code: str = "") -> None:
        super().__init__(reason)
        self.outcome, self.code = outcome, code


class Question(Value, frozen=True):
    code: str
    digest: str
    """Of the tool, its arguments and its targets."""


def _new_code() -> str:
    return "".join(secrets.choice(_CODE_LETTERS) for _ in range(6))


def _digest(request: ToolRequest, hidden: Sequence[str]) -> str:
    call = [request.tool.spec.name, dict(request.arguments), hidden]
    return hashlib.sha256(json.dumps(call, default=str).encode()).hexdigest()


def _granted(asked: Question, approved: bool | None, digest: str) -> str:
    if approved is None:
        raise Refusal("expired", "nobody approved this call in time", asked.code)
    if not approved:
        raise Refusal("refused", "the request to approve this call was refused", asked.code)
    if asked.digest != digest:
        raise Refusal("changed", "the call, or what it acts on, changed while it waited for approval", asked.code)
    return asked.code


@dataclass(frozen=True)
class Asker:
    config: Config
    instance: Instance
    agent: Agent
    inbox: Inbox
    outbox: Outbox
    audit: Audit
    clock: Clock
    approver: Approver | None
    dashboards: Sequence[Dashboard]

    async def ask(self, request: ToolRequest, ruling: Ruling, hidden: Sequence[str]) -> str:
        """The code under which it was approved. `hidden` are its targets, unless the arguments show them."""
        if self.approver:
            return await self._ask_approver(self.approver, request, hidden)
        turn, name, seconds = request.turn, request.tool.spec.name, self.config.approval_seconds
        lines = [f"{name} {as_json(dict(request.arguments))}"]
        lines += [await turn.phrase(ACTS_ON.format(targets=as_json(hidden)))] if hidden else []
        self._check_askable(request, ruling, sum(map(len, lines)))

        async def mint() -> Question:
            code = _new_code()
            entry = replace(entry_for(request, "approval", "asked", acting_on(hidden)), code=code)
            bare = replace(entry, id=self.audit.record(turn.batch, entry, turn.provenance), arguments="", detail="")
            pending = Pending(bare, tuple(sorted(ruling.approvers)), self.clock.now() + seconds)
            turn.batch.put(PENDING, (code,), pending, expires=pending.until)
            await self._ask_absent_owners(turn, pending, lines)
            return Question(code, _digest(request, hidden))

        asked = await turn.step("question", Question, mint, kind="approval", durable=False)
        who = await turn.phrase(AN_APPROVER if all(ruling.approvers) else AN_OWNER)
        text = await turn.phrase(self._worded(MAY_I, turn.chat, lines, code=asked.code, who=who))
        approved = await turn.wait(
            "approval", wait_key(asked.code), bool, seconds, say=await self._with_buttons(turn, text, asked.code)
        )
        return _granted(asked, approved, _digest(request, hidden))

    async def _ask_approver(self, approver: Approver, request: ToolRequest, hidden: Sequence[str]) -> str:
        turn = request.turn

        async def consult() -> tuple[Question, bool | None]:
            asked, approved = Question(_new_code(), _digest(request, hidden)), None
            with trio.move_on_after(self.config.approval_seconds):
                try:
                    approved = await approver.approve(request, hidden)
                except Denied as denial:
                    raise Refusal("refused", str(denial)) from None
                entry = entry_for(request, "approval", "approved" if approved else "refused", "by the approver")
                self.audit.record(turn.batch, replace(entry, code=asked.code), turn.provenance)
            return asked, approved

        asked, approved = await turn.step("approver", tuple[Question, bool | None], consult, kind="approval")
        _, hidden = await targets_of(request, self.instance.folder)  # a link may have moved meanwhile
        return _granted(asked, approved, _digest(request, hidden))

    def _check_askable(self, request: ToolRequest, ruling: Ruling, length: int) -> None:
        name, limit = request.tool.spec.name, self.config.max_shown_characters
        anyone = self.agent.members["owner"] or all(ruling.approvers) or self.dashboards
        if request.turn.messages[-1].unattended or not anyone:
            remedy = (
                f'Allow it in [plugins.{self.instance.name}]: rules = [{{ tool = "{name}", permission = "allow" }}]'
            )
            self.instance.log.warning("denied `%s`: it needs approval, and no owner can give it. %s", name, remedy)
            raise Refusal("unattended", "this call needs an owner's approval, and no owner can be asked")
        if length > limit:  # nobody may approve what they were not shown
            problem = f"this call needs approval, and at {length:,} characters it is too long to show"
            raise Refusal("too_long", f"{problem}. Do it in calls of up to {limit:,}")

    async def _ask_absent_owners(self, turn: Turn, pending: Pending, lines: Sequence[str]) -> None:
        entry = pending.entry
        if turn.chat.private and pending.admits(entry.user, turn.roles):  # they can answer, and it stays private
            return
        users = ", ".join(map(as_json, (entry.user, *entry.others)))
        lines = [*lines, await turn.phrase(ASKED_BY.format(users=users, chat=as_json(entry.chat)))]
        async for chat in self._private_chats(turn.chat):
            text = await turn.phrase(self._worded(MAY_THEY, chat, lines, code=entry.code))
            part = Part(
                id=f"{turn.id}/{entry.code}/{chat.scope.id}",
                agent=turn.agent,
                chat=chat,
                provenance=turn.provenance,
                segments=await self._with_buttons(turn, text, entry.code),
                turn_id=turn.id,
            )
            self.outbox.stage(turn.batch, part)

    async def _private_chats(self, here: Chat) -> AsyncIterator[Chat]:
        """Of the owners who have never spoken here, where their adapter says how to reach them."""
        for owner in sorted(self.agent.members["owner"]):
            adapter, _, user_id = owner.partition(":")
            form = self.outbox.capabilities(Chat(adapter=adapter, id="")).private_chat
            reachable = form and adapter in self.agent.plugins and not user_id.startswith("role:")
            if reachable and not await self.inbox.owner_spoke(here, owner):
                yield Chat(adapter=adapter, id=form.replace("{id}", user_id), private=True)

    async def _with_buttons(self, turn: Turn, text: str, code: str) -> tuple[Segment, ...]:
        """A press is only a typed command, and so has the rights of whoever pressed."""
        prefix = self.agent.command_prefix
        return Text(text), *[
            Button(await turn.phrase(label), f"{prefix}{word} {code}") for word, label in BUTTONS.items()
        ]

    def _worded(self, phrase: Phrase, chat: Chat, lines: Sequence[str], **values: str) -> Phrase:
        fence = ["```"] * self.outbox.capabilities(chat).markdown
        return phrase.format(call="\n".join([*fence, *lines, *fence]), prefix=self.agent.command_prefix, **values)
