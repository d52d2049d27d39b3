"""Starting parts in dependency order, restarting one that fails with its dependents, and stopping."""

import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import trio

from hubbub.kernel.delays import backoff
from hubbub.kernel.remedies import describe_failure, remedy
from hubbub.schemas import HubbubError

STOP_SECONDS = 15
AWAIT_SECONDS = 60
STEADY_SECONDS = 60  # a part that ran this long starts its back-off afresh

log = logging.getLogger("hubbub.kernel")


@dataclass(eq=False)
class Node:
    """A service, a task or a subscription: what the supervisor keeps running, each in its own nursery."""

    label: str
    open: Callable[[trio.Nursery], AbstractAsyncContextManager[object]] = nullcontext
    requires: list["Node"] = field(default_factory=list)
    value: Any = None
    up: trio.Event = field(default_factory=trio.Event)

    async def ready(self) -> object:
        """Its value, waiting out a restart."""
        if not self.up.is_set():
            with trio.move_on_after(AWAIT_SECONDS):
                await self.up.wait()
            if not self.up.is_set():
                raise HubbubError(f"{self.label} is not running")
        return self.value


@dataclass
class _Run:
    scope: trio.CancelScope = field(default_factory=lambda: trio.CancelScope(shield=True))
    halt: trio.Event = field(default_factory=trio.Event)
    over: trio.Event = field(default_factory=trio.Event)


def sole(error: BaseException) -> BaseException:
    """The exception within groups that hold nothing else."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error


class Supervisor:
    def __init__(self, nodes: Sequence[Node], draining: Sequence[Node] = ()) -> None:
        self._nodes = nodes  # in dependency order
        self._draining = draining
        self._runs: dict[Node, _Run] = {}
        self._closing = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """A part that fails on its first start fails the whole."""
        try:
            async with trio.open_nursery() as nursery:
                try:
                    for node in self._nodes:
                        nursery.start_soon(self._keep, node)
                        await node.up.wait()
                    yield
                finally:
                    self._closing = True
                    try:
                        await self._drain()
                    finally:
                        await self._halt(self._nodes)
                nursery.cancel_scope.cancel()
        except BaseExceptionGroup as group:
            raise (error := sole(group)) from error.__cause__

    async def _drain(self) -> None:
        with trio.CancelScope(shield=True):
            async with trio.open_nursery() as nursery:
                for node in self._draining:
                    if node.up.is_set():
                        nursery.start_soon(node.value.drain)

    async def _keep(self, node: Node) -> None:
        first_start, failures = node.up, 0
        while True:
            while waiting := [needed for needed in node.requires if not needed.up.is_set()]:
                await waiting[0].up.wait()
            if self._closing:
                return
            began = trio.current_time()
            try:
                await self._run(node)
            except Exception as caught:
                error = sole(caught)
                if not first_start.is_set():
                    if isinstance(error, ImportError):  # a plugin may import what is heavy only as it starts
                        problem = f"{describe_failure(error)}. {remedy(error, None)}"
                        raise HubbubError(f"{node.label} failed to start: {problem}") from error
                    raise
                failures = 1 if trio.current_time() - began > STEADY_SECONDS else failures + 1
                trace = None if isinstance(error, HubbubError) else error
                outlook = "" if self._closing else "; restarting it"
                log.error("%s failed%s", node.label, outlook, extra={"error": error}, exc_info=trace)
                await trio.sleep(backoff(failures))
            await trio.lowlevel.checkpoint()

    async def _run(self, node: Node) -> None:
        run = self._runs[node] = _Run()
        try:
            with run.scope:  # shielded, so that parts stop in order and not all at once
                async with trio.open_nursery() as nursery:
                    async with node.open(nursery) as node.value:
                        node.up.set()
                        try:
                            await run.halt.wait()
                        finally:
                            node.up = trio.Event()
                            await self._halt([other for other in self._nodes if node in other.requires])
                    nursery.cancel_scope.cancel()
            if not run.halt.is_set():
                raise HubbubError(f"{node.label} cancelled itself")
            if trio.current_time() >= run.scope.deadline:
                log.warning("%s did not stop within %d s, and was cancelled", node.label, STOP_SECONDS)
        finally:
            del self._runs[node]
            run.over.set()

    async def _halt(self, nodes: Sequence[Node]) -> None:
        for node in reversed(nodes):
            if run := self._runs.get(node):
                if not node.up.is_set() and not run.halt.is_set():
                    run.scope.cancel()  # still starting, or already failing
                run.halt.set()
                run.scope.deadline = min(run.scope.deadline, trio.current_time() + STOP_SECONDS)
                with trio.CancelScope(shield=True):
                    await run.over.wait()
