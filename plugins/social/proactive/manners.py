"""What holds an attempt back after it has begun: it changes nothing, fails in silence, and never comes late."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from hubbub.kernel import Agent, middleware
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.social.proactive.desire import FRESH_SECONDS
from hubbub.plugins.social.proactive.records import DEADLINES, Records
from hubbub.plugins.social.proactive.settings import Config
from hubbub.schemas import (
    SEND,
    TOOL_CALL,
    TURN,
    Chat,
    Clock,
    Denied,
    Etiquette,
    Message,
    Outcome,
    Part,
    Receipt,
    ToolRequest,
    ToolResult,
    Turn,
    span_at,
)

PASSED = Outcome(reason="moment_passed")


@dataclass(frozen=True)
class Manners:
    config: Config
    agent: Agent
    records: Records
    etiquette: Etiquette | None
    clock: Clock

    def quiet_span(self, chat: Chat) -> str:
        """Its own quiet hours, and the reply policy's."""
        spans = (*self.config.quiet_hours, *(self.etiquette.quiet_hours(chat) if self.etiquette else ()))
        return span_at(spans, self.clock.now(), ZoneInfo(self.agent.timezone))

    async def may_speak(self, chat: Chat, deadline: float) -> bool:
        return self.clock.now() < deadline and not self.quiet_span(chat) and await self.records.is_on(chat)

    async def unblocked(self, talk: Sequence[Message]) -> list[Message]:
        people = {message.user: message for message in talk}
        blocked = {user for user, m in people.items() if self.etiquette and await self.etiquette.is_blocked(m)}
        return [message for message in talk if message.user not in blocked]


@middleware(TURN, "transform")
async def in_its_moment(turn: Turn, call_next: Callable[[Turn], Awaitable[Outcome]], manners: Manners) -> Outcome:
    if turn.messages[0].origin != "proactive":
        return await call_next(turn)
    deadline = turn.messages[0].received + FRESH_SECONDS

    async def look() -> bool:
        turn.batch.put(DEADLINES, (turn.agent, turn.id), deadline, expires=deadline + 30 * DAY)
        return await manners.may_speak(turn.chat, deadline)

    if not await turn.step("moment", bool, look, kind="clock", durable=False):
        return PASSED
    outcome = await call_next(turn)
    if outcome.status != "COMPLETED":
        return replace(outcome, text="")
    return outcome if await turn.step("moment", bool, look, kind="clock", durable=False) else PASSED


@middleware(TOOL_CALL, "guard")
async def only_looks(request: ToolRequest, call_next: Callable[[ToolRequest], Awaitable[ToolResult]]) -> ToolResult:
    if request.turn.messages[0].origin == "proactive" and not request.tool.read_only:
        raise Denied("nobody asked for anything to be done")
    return await call_next(request)


@middleware(SEND, "guard")
async def never_late(part: Part, call_next: Callable[[Part], Awaitable[Receipt]], manners: Manners) -> Receipt:
    """After an adapter's outage, the attempts of hours would otherwise arrive together, and perhaps at night."""
    if part.turn_id and not part.addressees:
        deadline = await manners.records.store.get(DEADLINES, (part.agent, part.turn_id))
        if deadline and not await manners.may_speak(part.chat, deadline.value):
            raise Denied("the moment to speak first has passed")
    return await call_next(part)
