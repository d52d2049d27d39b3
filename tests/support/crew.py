"""Agents with actions that a test can watch, hold and break."""

from collections import Counter
from contextlib import asynccontextmanager
from typing import Any

import trio
from bots import AT_ONCE

from hubbub.contrib.testing import open_bot, plugin
from hubbub.kernel import action
from hubbub.schemas import ActionFailed, Actions, Dispatcher, Pipelines, Registry, Submission, Task

AGENTS = """
[hubbub]
plugins = ["pipelines"]
[agents.bot]
extends = "standard"
owners = ["chat:owner"]
plugins = ["model", "chat", "work", "pipelines"]
[agents.spare]
extends = "standard"
plugins = ["model", "work"]
[agents.idle]
extends = "standard"
plugins = ["model"]
"""

ON_DISK = """
import os
from collections.abc import Sequence
from pathlib import Path

import trio

from hubbub.kernel import action, hookimpl
from hubbub.schemas import Action, Actions

HERE = Path(__file__).parent


async def mark(name: str, gate: str = "") -> dict[str, object]:
    \"""Note a name, and then wait for a file.\"""
    with (HERE / "marks.txt").open("a") as marks:
        print(name, os.getpid(), file=marks)
    try:
        while gate and not (HERE / gate).exists():
            await trio.sleep(0.05)
    finally:
        (HERE / f"{name}.ended").touch()
    return {"name": name, "pid": os.getpid()}


def crash() -> None:
    os._exit(9)


class Work(Actions):
    def actions(self) -> Sequence[Action]:
        return [action(mark), action(crash)]


@hookimpl
def services():
    return [Work]
"""


def marks(folder):
    """What the action `mark` has noted: names, each with its process id."""
    lines = (folder / "marks.txt").read_text().splitlines() if (folder / "marks.txt").exists() else []
    return [(name, int(pid)) for name, pid in map(str.split, lines)]


class Work:
    def __init__(self):
        self.log, self.stopped, self.times, self.tries = [], [], [], Counter()

    def plugin(self):
        async def add(x: int, y: int = 1) -> int:
            """Add two numbers."""
            return x + y

        async def echo(value: Any = None) -> dict[str, Any]:
            self.log.append(value)
            return {"value": value}

        async def nap(task: Task, name: str = "", seconds: float = 10) -> dict[str, str]:
            self.log.append(name)
            try:
                await trio.sleep(seconds)
            except trio.Cancelled:
                self.stopped.append(name)
                raise
            return {"name": name, "agent": task.agent_name}

        async def flaky(failures: int, name: str = "") -> dict[str, int]:
            self.tries[name] += 1
            self.times.append(trio.current_time())
            if self.tries[name] <= failures:
                raise OSError("the line is down")
            return {"tries": self.tries[name]}

        async def refuse() -> None:
            raise ActionFailed("never")

        class Provider(Actions):
            def actions(self):
                return [*map(action, (add, echo, nap, flaky, refuse))]

        return plugin(services=[Provider])


@asynccontextmanager
async def open_crew(toml="", folder=None):
    work = Work()
    async with open_bot(toml + AT_ONCE + AGENTS, plugins={"work": work.plugin()}, folder=folder) as bot:
        yield Crew(bot, work)


class Crew:
    def __init__(self, bot, work):
        self.bot, self.work = bot, work

    async def registry(self):
        return await self.bot.app.get(Registry)

    async def dispatcher(self):
        return await self.bot.app.get(Dispatcher)

    async def pipelines(self):
        return await self.bot.app.get(Pipelines)

    async def submit(self, task_type, input_data=None, **how):
        submission = Submission(task_type=task_type, input_data=input_data or {}, **how)
        report = await (await self.dispatcher()).submit(submission)
        await self.bot.clock.settle()
        return report.task_id

    async def get(self, task_id):
        return await (await self.dispatcher()).get(task_id)

    async def done(self, *task_ids):
        reports = await self.waiting((await self.dispatcher()).gather, task_ids)
        return reports if len(reports) > 1 else reports[0]

    async def waiting(self, function, *arguments):
        """Time passes until it returns."""
        results = []

        async def call():
            results.append(await function(*arguments))

        async with trio.open_nursery() as nursery:
            nursery.start_soon(call)
            await self.bot.clock.advance(3600, until=lambda: results)
            nursery.cancel_scope.cancel()
        return results[0]

    def write(self, text, name="flow.yaml"):
        (path := self.bot.path.with_name(name)).write_text(text, "utf-8")
        return path

    async def run(self, text, name="flow.yaml", /, **variables):
        pipelines = await self.pipelines()
        return await self.waiting(pipelines.follow, (await pipelines.start(self.write(text, name), variables)).run_id)
