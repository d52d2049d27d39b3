"""What a tool call leaves in the audit log. Each entry commits with a step of its turn, so a resume adds none."""

from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field

from msgspec.structs import replace

from hubbub.kernel import middleware
from hubbub.plugins.tools.sandbox.showing import as_json
from hubbub.schemas import TOOL_CALL, Audit, AuditEntry, Denied, OutcomeUnknown, ToolRequest, ToolResult


@dataclass
class _Passage:
    """What the sandbox has recorded of the call that is under way. A tool may ask again, as for a redirect."""

    calls: list[str] = field(default_factory=list)
    denied: bool = False


_passage: ContextVar[_Passage] = ContextVar("passage")


def acting_on(hidden: Sequence[str]) -> str:
    return f"acts on {as_json(hidden)}" if hidden else ""


def entry_for(request: ToolRequest, kind: str, outcome: str = "", detail: str = "") -> AuditEntry:
    turn, tool = request.turn, request.tool
    user = f"{turn.chat.adapter}:{turn.sender.id}"
    return AuditEntry(
        kind=kind,
        outcome=outcome,
        user=user,
        others=tuple(sorted({message.user for message in turn.messages} - {user})),
        agent=turn.agent,
        chat=turn.chat.scope.id,
        turn_id=turn.id,
        tool=tool.spec.name,
        action=tool.action or "",
        arguments=as_json(dict(request.arguments)),
        detail=detail,
    )


@dataclass(frozen=True)
class Trail:
    audit: Audit

    async def begins(self, request: ToolRequest, code: str, hidden: Sequence[str]) -> None:
        """It is stored before the tool runs: by the commit that begins an effect, or with none, by its own."""
        entry = replace(entry_for(request, "call", detail=acting_on(hidden)), code=code)
        recorded = await self._step("audit", request, entry, durable=request.tool.read_only)
        _passage.get(_Passage()).calls.append(recorded)

    async def denies(self, request: ToolRequest, code: str, outcome: str, reason: str) -> None:
        entry = replace(entry_for(request, "denial", outcome, reason), code=code)
        await self._step("denial", request, entry, durable=False)
        _passage.get(_Passage()).denied = True

    async def _step(self, name: str, request: ToolRequest, entry: AuditEntry, *, durable: bool) -> str:
        turn = request.turn

        async def record() -> str:
            return self.audit.record(turn.batch, entry, turn.provenance)

        return await turn.step(name, str, record, kind="audit", durable=durable)

    def ends(self, request: ToolRequest, passage: _Passage, outcome: str, text: str) -> None:
        """Also for a call that middleware refused or answered, and which so never reached the sandbox."""
        turn = request.turn
        for recorded in passage.calls:
            self.audit.conclude(turn.batch, recorded, outcome)
        if outcome == "denied" and not passage.denied:
            self.audit.record(turn.batch, entry_for(request, "denial", "guard", text), turn.provenance)
        elif not passage.calls and not passage.denied:
            detail = "" if outcome == "ok" else text
            self.audit.record(turn.batch, entry_for(request, "call", outcome, detail), turn.provenance)


@middleware(TOOL_CALL, "observe")
async def note_outcome(
    request: ToolRequest, call_next: Callable[[ToolRequest], Awaitable[ToolResult]], trail: Trail
) -> ToolResult:
    token = _passage.set(passage := _Passage())
    try:
        result = await call_next(request)
    except Exception as error:
        outcome = "denied" if isinstance(error, Denied) else "unknown" if isinstance(error, OutcomeUnknown) else "error"
        trail.ends(request, passage, outcome, str(error))
        raise
    finally:
        _passage.reset(token)
    trail.ends(request, passage, result.status, result.content)
    return result
