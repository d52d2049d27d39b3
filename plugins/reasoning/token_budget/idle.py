"""When summaries are written: once a chat is quiet, and giving way to replies."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import trio

from hubbub.kernel import Instance
from hubbub.plugins.reasoning.token_budget.settings import Config
from hubbub.plugins.reasoning.token_budget.summaries import Backlog, Summariser
from hubbub.schemas import Chat

MAX_WAITING = 1000  # chats; one that finds no place is noticed again at its next turn
LEAST_PAUSE_SECONDS = 0.2
PATIENCE_SECONDS = 600  # after which a summary no longer waits for quiet


@dataclass
class _Job:
    backlog: Backlog
    quiet_at: float
    overdue_at: float

    @property
    def due(self) -> float:
        return min(self.quiet_at, self.overdue_at)


@dataclass
class IdleWork:
    config: Config
    instance: Instance
    summariser: Summariser

    def __post_init__(self) -> None:
        self._jobs: dict[Chat, _Job] = {}
        self._added, self._calls = trio.Event(), 0
        self._writing: trio.CancelScope | None = None

    def add(self, backlog: Backlog) -> None:
        chat, now, idle = backlog.cause.chat, trio.current_time(), self.config.summary_idle_seconds
        if job := self._jobs.get(chat):
            job.backlog = backlog
        elif len(self._jobs) < MAX_WAITING:
            self._jobs[chat] = _Job(backlog, now + idle, now + idle + PATIENCE_SECONDS)
            self._added.set()

    @contextmanager
    def giving_way(self, chat: Chat) -> Iterator[None]:
        """While a turn uses the model, which may serve one request at a time."""
        if self._writing:
            self._writing.cancel()
        self._calls += 1
        try:
            yield
        finally:
            self._calls -= 1
            if job := self._jobs.get(chat):
                self._postpone(job)

    async def serve(self) -> None:
        while True:
            job = min(self._jobs.values(), key=lambda job: job.due, default=None)
            if job and job.due <= trio.current_time():
                await self._work_on(job)
                continue
            self._added = trio.Event()
            with trio.move_on_at(job.due if job else math.inf):
                await self._added.wait()

    async def _work_on(self, job: _Job) -> None:
        patient = trio.current_time() < job.overdue_at
        if patient and self._calls:
            self._postpone(job)
            return
        try:
            with trio.CancelScope() as scope:
                self._writing = scope if patient else None
                while await self.summariser.fold(job.backlog):
                    pass
        except Exception:
            self.instance.log.exception("a summary failed, and is tried again after the chat's next turn")
        finally:
            self._writing = None
        if scope.cancelled_caught:
            self._postpone(job)
        else:
            del self._jobs[job.backlog.cause.chat]

    def _postpone(self, job: _Job) -> None:
        job.quiet_at = trio.current_time() + max(self.config.summary_idle_seconds, LEAST_PAUSE_SECONDS)
