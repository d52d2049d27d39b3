"""The `journal` plugin: presents the records that `turns` keeps, and runs them again."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from hubbub.kernel import Agent, Isolation, hookimpl
from hubbub.plugins.operations.journal.page import TracesPage
from hubbub.plugins.operations.journal.summary import summary
from hubbub.schemas import (
    Clock,
    Journal,
    Message,
    ModelRequest,
    Prompts,
    Replay,
    Store,
    TaskResult,
    TurnArchive,
    TurnRecord,
    new_id,
)

if TYPE_CHECKING:
    from hubbub.plugins.operations.journal.replay import Replayer

LOOK_BACK = 1000  # turns, for what an adapter that is not running has declared


@dataclass(frozen=True)
class StoredJournal(Journal):
    agent: Agent
    archive: TurnArchive
    store: Store
    isolation: Isolation
    clock: Clock

    async def result(self, turn_id: str) -> TaskResult | None:
        if not (record := await self.archive.get(turn_id)):
            return None
        return summary(record, await self.archive.steps(turn_id), self.clock.now())

    async def replay(self, turn_id: str, *, model: str | None = None, prompts: Prompts | None = None) -> Replay | None:
        record = await self.archive.get(turn_id)
        return await self._replayer().replay(record, model, prompts) if record else None

    async def preview(self, turn: str | Message, *, prompts: Prompts | None = None) -> ModelRequest | None:
        if isinstance(turn, Message):
            recent = await self.archive.recent(LOOK_BACK)
            there = (record for record in recent if record.messages[-1].chat.adapter == turn.chat.adapter)
            platform = next((record.platform for record in there if record.platform), None)
            made_up = TurnRecord(
                id=new_id(), agent=self.agent.id, messages=(turn,), started=self.clock.now(), platform=platform
            )
            return await self._replayer().preview(made_up, prompts, stored=False)
        record = await self.archive.get(turn)
        return await self._replayer().preview(record, prompts, stored=True) if record else None

    def _replayer(self) -> "Replayer":
        from hubbub.plugins.operations.journal.replay import Replayer  # a running bot seldom needs it

        return Replayer(self.agent, self.archive, self.store, self.isolation)


@hookimpl
def services() -> list[object]:
    return [StoredJournal, TracesPage]
