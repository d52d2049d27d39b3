"""Reading stored turns."""

from collections.abc import Sequence
from dataclasses import dataclass

from hubbub.kernel import Agent
from hubbub.plugins.conversation.turns.records import STEPS, TURNS
from hubbub.schemas import OPERATOR, Step, Store, Stored, TurnRecord

_PAGE = 200


@dataclass(frozen=True)
class Archive:
    agent: Agent
    store: Store

    async def get(self, turn_id: str) -> TurnRecord | None:
        found = await self.store.get(TURNS, (self.agent.id, turn_id), audience=OPERATOR)
        return found.value if found else None

    async def steps(self, turn_id: str) -> Sequence[Step]:
        found: list[Stored[Step]] = []
        while page := await self.store.scan(
            STEPS, (self.agent.id, turn_id), after=found[-1].key if found else None, limit=_PAGE, audience=OPERATOR
        ):
            found += page
        return sorted((stored.value for stored in found), key=lambda step: step.order)

    async def recent(self, limit: int, before: str | None = None) -> Sequence[TurnRecord]:
        agent = self.agent.id
        after = (agent, before) if before else None
        found = await self.store.scan(TURNS, (agent,), after=after, limit=limit, reverse=True, audience=OPERATOR)
        return [stored.value for stored in found]
