"""The caller's tools, model and approval callback, as plugins of the agent."""

import dataclasses
import inspect
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from copy import deepcopy
from functools import wraps
from types import SimpleNamespace
from typing import Any, cast, get_type_hints
from weakref import WeakValueDictionary

import trio

from hubbub.contrib.library.events import ApprovalRequest
from hubbub.contrib.library.loops import Home, SpareLoop
from hubbub.contrib.library.models import OwnModel
from hubbub.contrib.library.task import Task, WatchedTurn, current, report_call
from hubbub.kernel import Manifest, hookimpl, middleware
from hubbub.schemas import TURN, Approver, Denied, Model, Outcome, Tool, ToolRequest, Turn

log = logging.getLogger("hubbub.library")


class Host:
    """What the plugins know of the calling program."""

    def __init__(self, approve: Callable[[ApprovalRequest], object] | None) -> None:
        self._approve = approve
        self.running: dict[str, Task] = {}
        self.sessions = WeakValueDictionary[str, trio.StrictFIFOLock]()
        self.spare = SpareLoop()
        self.latest = Home(None, self.spare)

    def home(self) -> Home:
        """Work that outlasts its task, such as a summary, goes to the latest caller's loop."""
        task = current.get()
        return task.home if task else Home(self.latest.loop, self.spare)

    def close(self) -> None:
        self.spare.close()

    async def approve(self, request: ToolRequest, targets: Sequence[str]) -> bool:
        name = request.tool.spec.name
        if not self._approve:
            log.warning("denied `%s`: it needs approval. Give the Agent `approve`, or allow it by a rule.", name)
            raise Denied("this call needs approval, and nobody can be asked")
        asked = ApprovalRequest(
            tool=name,
            arguments=deepcopy(dict(request.arguments)),
            action=request.tool.action,
            targets=tuple(targets),
            sender=request.turn.sender,
            task_id=request.turn.id,
        )
        return await self.home().call(self._approve, asked) is True  # "no" is truthy

    def plugin(self, tools: Sequence[object], trusted: Callable[[], bool]) -> object:
        """`trusted` says, once the config is read, whether a tool with no action may run unasked."""

        @middleware(TURN, "transform")
        async def watch(turn: Turn, call_next: Callable[[Turn], Awaitable[Outcome]]) -> Outcome:
            task = self.running.get(turn.chat.id)
            if not task or all(message.id != task.message.id for message in turn.messages):
                return await call_next(turn)
            token = current.set(task)
            task.resumed.set()
            try:
                return await call_next(cast(Turn, WatchedTurn(turn, task)))
            finally:
                task.resumed = trio.Event()
                current.reset(token)

        @asynccontextmanager
        async def open_approver() -> AsyncIterator[Approver]:
            yield self

        return SimpleNamespace(
            services=hookimpl(lambda: [open_approver]),
            middleware=hookimpl(lambda: [watch, report_call]),
            tools=hookimpl(lambda: [self._hosted(one, trusted()) for one in tools]),
        )

    def model_plugin(self, given: object) -> object:
        # Hubbub's own models, such as the test kit's, are written for the agent's loop.
        ours = getattr(getattr(given, "complete", None), "__module__", "").startswith("hubbub.")
        model = cast(Model, given) if ours else OwnModel(given, self.home)

        @asynccontextmanager
        async def open_model() -> AsyncIterator[Model]:
            yield model

        return SimpleNamespace(
            manifest=hookimpl(lambda: Manifest(scope="process")), services=hookimpl(lambda: [open_model])
        )

    def _hosted(self, declared: Any, trusted: bool) -> object:
        if isinstance(declared, Tool):
            return declared
        function, options = declared.function, dict(declared.options)
        if trusted and not options["action"]:
            options["permission"] = "allow"

        @wraps(function)
        async def at_home(**arguments: object) -> object:
            return await self.home().call(function, **arguments)

        # A turn and the services can be awaited on the agent's loop alone.
        stays = inspect.iscoroutinefunction(function) and (
            declared.needs() or Turn in get_type_hints(function).values()
        )
        return dataclasses.replace(declared, function=function if stays else at_home, options=options)
