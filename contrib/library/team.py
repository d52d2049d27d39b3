"""`Team`: a config's agents, given tasks and pipelines by a program."""

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from hubbub.contrib.library.arguments import check
from hubbub.contrib.library.standalone import Config, Served, as_text
from hubbub.kernel import App
from hubbub.schemas import AgentCard, Dispatcher, InputError, Pipelines, Registry, RunReport, Submission, TaskReport

T = TypeVar("T")


class Team(Served):
    """Its methods block, and any thread may call them. It works beside a running bot, or without one.

    Args:
        config: A `plugins.toml`, or its tables. None: `plugins.toml` in the current folder, or the defaults.
        plugins: Modules that are not installed, by the name that the config may `use`.
    """

    def __init__(self, config: Config = None, *, plugins: Mapping[str, object] | None = None) -> None:
        check("config", config, str | os.PathLike | Mapping, "the path of a plugins.toml, or its tables")
        path, document = (None, config) if config is None or isinstance(config, Mapping) else (os.fspath(config), None)
        app = App(path, document=document, serving=False, lazy=True, enable=["pipelines"], plugins=plugins)
        super().__init__(app, (Registry, Dispatcher, Pipelines))

    def agents(self, capability: str | None = None) -> Sequence[AgentCard]:
        cards: Sequence[AgentCard] = self._call(lambda registry: registry.agents(capability), Registry)
        return cards

    def submit(
        self,
        task_type: str,
        input_data: Mapping[str, Any] | None = None,
        *,
        agent_name: str = "",
        task_id: str = "",
        priority: int = 5,
        callback_url: str = "",
        timeout_seconds: float | None = None,
        retries: int | None = None,
    ) -> TaskReport:
        """A running bot takes it, or else this program does once it calls `gather`."""
        given = {
            "task_type": task_type,
            "input_data": input_data or {},
            "agent_name": agent_name,
            "task_id": task_id,
            "priority": priority,
            "callback_url": callback_url,
            "timeout_seconds": timeout_seconds,
            "retries": retries,
        }
        try:
            submission = msgspec.convert(given, Submission)
        except msgspec.ValidationError as error:
            raise InputError(str(error)) from None
        return self._dispatch(lambda dispatcher: dispatcher.submit(submission))

    def gather(self, *tasks: TaskReport | str, timeout: float | None = None) -> Sequence[TaskReport]:
        """Wait until all have ended, or the time is up, and give them in this order."""
        check("timeout", timeout, int | float, "a number of seconds")
        return self._dispatch(lambda dispatcher: dispatcher.gather([*map(_id, tasks)], timeout))

    def get(self, task: TaskReport | str) -> TaskReport | None:
        return self._dispatch(lambda dispatcher: dispatcher.get(_id(task)))

    def cancel(self, task: TaskReport | str) -> TaskReport:
        return self._dispatch(lambda dispatcher: dispatcher.cancel(_id(task)))

    def retry(self, task: TaskReport | str) -> TaskReport:
        return self._dispatch(lambda dispatcher: dispatcher.retry(_id(task)))

    def dead_letters(self, limit: int = 100) -> Sequence[TaskReport]:
        return self._dispatch(lambda dispatcher: dispatcher.recent(limit, dead=True))

    def run_pipeline(
        self, file: str | os.PathLike[str], variables: Mapping[str, Any] | None = None, *, fresh: bool = False
    ) -> RunReport:
        """Unless `fresh`, it goes on with an unfinished run of the same file and variables."""
        check("variables", variables, Mapping, "a dict")

        async def run(pipelines: Pipelines) -> RunReport:
            return await pipelines.follow((await pipelines.start(Path(file), variables or {}, fresh=fresh)).run_id)

        return self._call(run, Pipelines)

    def _dispatch(self, work: Callable[[Dispatcher], Awaitable[T]]) -> T:
        return self._call(work, Dispatcher)


def _id(task: TaskReport | str) -> str:
    return task.task_id if isinstance(task, TaskReport) else as_text("task", task)
