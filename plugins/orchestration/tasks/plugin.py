"""The `tasks` plugin, which `task_board` enables."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from hubbub.kernel import Manifest, hookimpl, subscriber, task
from hubbub.plugins.orchestration.tasks.crew import Crew
from hubbub.plugins.orchestration.tasks.page import TasksPage
from hubbub.plugins.orchestration.tasks.records import LOAD, NAMESPACE, TASKS, Records
from hubbub.plugins.orchestration.tasks.runner import Runner
from hubbub.plugins.orchestration.tasks.service import StoredTasks
from hubbub.plugins.orchestration.tasks.settings import Config
from hubbub.schemas import Erasable, Leases, MessageSettled, Store, Tasks


@asynccontextmanager
async def open_tasks(stored: StoredTasks, store: Store) -> AsyncIterator[Tasks]:
    await store.open(NAMESPACE)
    yield stored


@dataclass(frozen=True)
class TaskEraser(Erasable):
    """The runner then finds the task gone, and stops its turn."""

    store: Store

    async def erase(self, user: str) -> int:
        await self.store.erase(LOAD, (), user)
        return await self.store.erase(TASKS, (), user)


@task(always=True)
async def run(runner: Runner, leases: Leases, _opened: Tasks) -> None:
    await leases.hold(runner.work)


@subscriber("settled.*.*")
async def follow(event: MessageSettled, runner: Runner) -> None:
    """Only for speed: a round would find it anyway."""
    if event.chat.aside:
        runner.nudge(event.chat)


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config)


@hookimpl
def services() -> list[object]:
    return [Records, Crew, Runner, StoredTasks, open_tasks, TaskEraser, TasksPage]


@hookimpl
def tasks() -> list[object]:
    return [run]


@hookimpl
def subscribers() -> list[object]:
    return [follow]
