"""`/approve` and `/deny`."""

import string
import unicodedata
from dataclasses import dataclass

from msgspec.structs import replace

from hubbub.kernel import Agent, command
from hubbub.schemas import Audit, AuditEntry, Batch, CommandCall, Namespace, Phrase, Store, Table, Turns, Value

NOT_YOURS = Phrase(
    "Only an owner, or whom the rule names, can answer that.", "只有管理员或规则指定的审批人才能批准或拒绝。"
)
NO_REQUEST = Phrase("No request waits under that code.", "这个编号下没有待批准的请求。")
WHICH = Phrase("Add the code of the request that you mean.", "请在命令后面加上请求的编号。")
APPROVED = Phrase("Approved.", "已批准。")
REFUSED = Phrase("Refused.", "已拒绝。")


class Pending(Value, frozen=True):
    entry: AuditEntry
    """Who asked for which tool, and where. It has no content."""
    approvers: tuple[tuple[str, ...], ...]
    """A list for each rule that asked."""
    until: float = 0.0
    answered: bool = False

    def admits(self, user: str, roles: frozenset[str]) -> bool:
        return "owner" in roles or all(user in names or not roles.isdisjoint(names) for names in self.approvers)


NAMESPACE = Namespace("sandbox")
PENDING = Table("sandbox", "pending", Pending)  # (code,)


def wait_key(code: str) -> str:
    return f"approval:{code}"


@dataclass(frozen=True)
class Answers:
    agent: Agent
    store: Store
    turns: Turns
    audit: Audit

    async def take(self, call: CommandCall, approved: bool) -> Phrase | None:
        code = unicodedata.normalize("NFKC", call.arguments).lower().strip(f"{string.punctuation} 。")
        stored = await self.store.get(PENDING, (code,))
        if not stored:
            return (NO_REQUEST if code else WHICH) if call.first else None
        pending, message = stored.value, call.message
        if pending.entry.agent != self.agent.id:
            return None
        entry = replace(pending.entry, user=message.user, others=(), chat=message.chat.scope.id)
        elsewhere = entry.chat != pending.entry.chat
        # Anyone can be the admin of a group of their own, so a platform's roles count only where it was asked.
        bare = replace(message, sender=replace(message.sender, roles=()))
        if not pending.admits(message.user, self.agent.roles_of(bare) if elsewhere else call.roles):
            detail = f"tried to {'approve' if approved else 'deny'}"
            self.audit.record(call.batch, replace(entry, outcome="bystander", detail=detail))
            return NOT_YOURS
        if not await self.decide(pending, entry, approved):
            return NO_REQUEST
        return (APPROVED if approved else REFUSED) if elsewhere else None

    async def decide(self, pending: Pending, by: AuditEntry, approved: bool) -> bool:
        """False if its turn waits for it no longer."""
        self.audit.record(batch := Batch(), replace(by, outcome="approved" if approved else "refused"))
        batch.put(PENDING, (by.code,), replace(pending, answered=True), expires=pending.until)
        return await self.turns.wake(wait_key(by.code), approved, batch)


@command("approve", zh="批准这个编号的工具调用，仅限一次。", every_agent=True)
async def approve(call: CommandCall, answers: Answers) -> Phrase | None:
    """Let the tool call with this code run, once."""
    return await answers.take(call, True)


@command("deny", zh="拒绝这个编号的工具调用。", every_agent=True)
async def deny(call: CommandCall, answers: Answers) -> Phrase | None:
    """Refuse the tool call with this code."""
    return await answers.take(call, False)
