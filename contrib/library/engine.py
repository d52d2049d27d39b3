"""The agent's own thread. It runs trio, so the host's loop, signals and logging are left as they are."""

import atexit
import threading
from concurrent.futures import Future
from typing import Any

import trio

from hubbub.contrib.library.driver import Driver
from hubbub.contrib.library.events import Completed
from hubbub.contrib.library.hosting import Host
from hubbub.contrib.library.loops import Channel, settle
from hubbub.contrib.library.task import Task
from hubbub.kernel import App
from hubbub.schemas import Bus, HubbubError, Inbox, Journal, Outbox, Store, Turns

_SERVICES = (Bus, Store, Inbox, Turns, Outbox, Journal)


class Engine:
    """It starts with its first task, and if that start fails, again with the next."""

    def __init__(self, app: App, host: Host) -> None:
        self._app, self._host = app, host
        self._lock = threading.RLock()  # a finalizer may stop it
        self._orders = Channel[Task | None]()
        self._tasks: set[Task] = set()
        self._thread: threading.Thread | None = None
        self._serving = self._closed = False
        self.stopped = Future[None]()

    def submit(self, task: Task) -> None:
        with self._lock:
            if self._closed:
                raise HubbubError("this agent is closed. Make another.")
            self._tasks.add(task)
            self._orders.put(task)
            if not self._serving:
                self._serving, self._thread = True, threading.Thread(target=self._run, name="hubbub", daemon=True)
                atexit.register(self.close)
                self._thread.start()

    def stop(self) -> None:
        """Cancel every task and begin to shut down."""
        with self._lock:
            self._closed = True
            for task in list(self._tasks):
                settle(task.stop, None)
            self._orders.put(None)
            if not self._serving:
                settle(self.stopped, None)

    def close(self) -> None:
        self.stop()
        if self._thread:
            self._thread.join()

    def _run(self) -> None:
        error: Exception = HubbubError("the agent has stopped")
        try:
            trio.run(self._serve)
        except Exception as failure:
            error = failure
        finally:
            self._host.close()
            with self._lock:
                atexit.unregister(self.close)
                self._serving, self._orders = False, Channel()
                for task in list(self._tasks):
                    self._finish(task, error)
                if self._closed:
                    settle(self.stopped, None)

    async def _serve(self) -> None:
        app = self._app
        async with app.running(*_SERVICES), (await self._driver()).connected(), trio.open_nursery() as nursery:
            while task := await self._orders.receive():
                nursery.start_soon(self._drive, task)

    async def _driver(self) -> Driver:
        """Made for each task, since a service may have been restarted."""
        (agent,) = self._app.agents.values()
        services: Any = [await self._app.get(kind) for kind in _SERVICES]
        bus, store, inbox, turns, outbox, journal = services
        return Driver(agent, bus, store, inbox, turns, outbox, journal, self._host.running, self._host.sessions)

    async def _drive(self, task: Task) -> None:
        self._host.latest = task.home
        try:
            self._finish(task, await (await self._driver()).drive(task))
        except Exception as error:
            self._finish(task, error)

    def _finish(self, task: Task, last: Completed[Any] | Exception) -> None:
        self._tasks.discard(task)
        settle(task.over, None)
        task.events.put(last)
