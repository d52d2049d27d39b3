"""The `journal` plugin: presents the records that `turns` keeps, and runs them again."""

from dataclasses import dataclass

from hubbub.kernel import Agent, Isolation, hookimpl
from hubbub.plugins.operations.journal.summary import summary
from hubbub.schemas import Clock, Journal, Replay, Store, TaskResult, TurnArchive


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

    async def replay(self, turn_id: str, *, model: str | None = None) -> Replay | None:
        from hubbub.plugins.operations.journal.replay import Replayer  # a running bot seldom needs it

        if not (record := await self.archive.get(turn_id)):
            return None
        return await Replayer(self.agent, self.archive, self.store, self.isolation).replay(record, model)


@hookimpl
def services() -> list[object]:
    return [StoredJournal]
