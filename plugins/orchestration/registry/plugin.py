"""The `registry` plugin."""

from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from hubbub.kernel import ByAgent, Manifest, hookimpl
from hubbub.plugins.orchestration.common import Performers
from hubbub.plugins.orchestration.registry.roster import NAMESPACE, Roster
from hubbub.plugins.orchestration.registry.settings import Config
from hubbub.plugins.orchestration.registry.text import TEXT, TextTasks
from hubbub.schemas import ActionFailed, Inbox, Registry, Store, Task, TurnArchive, Turns


@asynccontextmanager
async def open_registry(roster: Roster, store: Store) -> AsyncIterator[Registry]:
    await store.open(NAMESPACE)
    yield roster


@dataclass(frozen=True)
class Crew(Performers):
    roster: Roster
    inbox: Inbox | None
    turns: ByAgent[Turns]
    archives: ByAgent[TurnArchive]

    def free(self, agent: str, action: str) -> str | None:
        able = (
            name
            for name, actions in self.roster.actions.items()
            if agent in ("", name) and (action in actions or (action == TEXT.name and (agent or self._texts(name))))
        )
        return max((name for name in able if self.roster.room(name) > 0), key=self.roster.room, default=None)

    def slot(self, agent: str) -> AbstractContextManager[None]:
        return self.roster.slot(agent)

    async def perform(self, task: Task) -> dict[str, Any]:
        if task.task_type == TEXT.name and (texts := self._texts(task.agent_name)):
            return await texts.perform(task)
        if not (action := self.roster.actions[task.agent_name].get(task.task_type)):
            raise ActionFailed(f"the agent {task.agent_name} has no `turns`, so it takes no text")
        return await action.run(task)

    async def abandon(self, task: Task) -> None:
        if task.task_type == TEXT.name and (texts := self._texts(task.agent_name)):
            await texts.abandon(task)

    def _texts(self, agent: str) -> TextTasks | None:
        if not (self.inbox and self.turns[agent] and self.archives[agent]):
            return None
        return TextTasks(self.roster.own, self.roster.store, self.inbox, self.turns[agent][0], self.archives[agent][0])


async def beat(roster: Roster, _opened: Registry) -> None:
    await roster.beat()


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config)


@hookimpl
def services() -> list[object]:
    return [Roster, open_registry, Crew]


@hookimpl
def tasks() -> list[object]:
    return [beat]
