"""Starting parts in dependency order, restarting one that fails with its dependents, and stopping."""

import logging
from collections.abc import AsyncIterator, Callable, Collection, Sequence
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
class Slot:
    """Where a part's value is found. It outlasts restarts and changes of the config."""

    value: Any = None
    up: trio.Event = field(default_factory=trio.Event)


@dataclass(unsafe_hash=True)
class Node:
    """A service, a task or a subscription: what the supervisor keeps running, each in its own nursery.

    The nodes that two versions of a config make of one part share a slot, and are equal.
    """

    label: str = field(compare=False)
    open: Callable[[trio.Nursery], AbstractAsyncContextManager[object]] = field(default=nullcontext, compare=False)
    requires: list["Node"] = field(default_factory=list, compare=False)
    slot: Slot = field(default_factory=Slot)
    after: list["Node"] = field(default_factory=list, compare=False)
    """Those that only come before it in the order."""

    @property
    def earlier(self) -> list["Node"]:
        return self.requires + self.after

    @property
    def is_up(self) -> bool:
        return self.slot.up.is_set()

    async def ready(self) -> object:
        """Its value, waiting out a restart."""
        if not self.slot.up.is_set():
            with trio.move_on_after(AWAIT_SECONDS):
                await self.slot.up.wait()
            if not self.is_up:
                raise HubbubError(f"{self.label} is not running")
        return self.slot.value


@dataclass
class _Run:
    scope: trio.CancelScope = field(default_factory=lambda: trio.CancelScope(shield=True))
    halt: trio.Event = field(default_factory=trio.Event)
    over: trio.Event = field(default_factory=trio.Event)


@dataclass
class _Keeper:
    insists: bool
    """It tries again after a failed first start too."""
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    tried: trio.Event = field(default_factory=trio.Event)
    error: Exception | None = None


def sole(error: BaseException) -> BaseException:
    """The exception within groups that hold nothing else."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error


class Supervisor:
    def __init__(self, nodes: Sequence[Node], draining: Sequence[Node] = ()) -> None:
        self.nodes = nodes  # in dependency order
        self.draining = draining
        self._keepers: dict[Node, _Keeper] = {}
        self._runs: dict[Node, _Run] = {}
        self._closing = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """A part that fails on its first start fails the whole."""
        try:
            async with trio.open_nursery() as self.nursery:
                try:
                    await self.start(self.nodes)
                    yield
                finally:
                    self._closing = True
                    try:
                        await self._drain()
                    finally:
                        await self._halt(self.nodes)
                self.nursery.cancel_scope.cancel()
        except BaseExceptionGroup as group:
            raise (error := sole(group)) from error.__cause__

    async def start(self, nodes: Sequence[Node], *, insist: bool = False) -> None:
        """Make these the parts, and start those that are new. One whose need is down is left to wait for it."""
        self.nodes = nodes
        for node in nodes:
            if node not in self._keepers:
                waits = not all(needed.is_up for needed in node.requires)
                keeper = self._keepers[node] = _Keeper(insist or waits)
                self.nursery.start_soon(self._keep, node, keeper)
                if not waits:
                    await keeper.tried.wait()
                if keeper.error:
                    raise keeper.error

    async def stop(self, nodes: Collection[Node]) -> None:
        """They must include all that depends on them."""
        leaving = [node for node in self.nodes if node in nodes and node in self._keepers]
        for node in leaving:
            self._keepers.pop(node).scope.cancel()
        await self._halt(leaving)

    async def _drain(self) -> None:
        with trio.CancelScope(shield=True):
            async with trio.open_nursery() as nursery:
                for node in self.draining:
                    if node.is_up:
                        nursery.start_soon(node.slot.value.drain)

    async def _keep(self, node: Node, keeper: _Keeper) -> None:
        failures = 0
        with keeper.scope:
            while True:
                await trio.lowlevel.checkpoint_if_cancelled()
                while waiting := [needed for needed in node.requires if not needed.is_up]:
                    await waiting[0].slot.up.wait()
                if self._closing:
                    return
                began = trio.current_time()
                try:
                    await self._run(node, keeper)
                except Exception as caught:
                    error = sole(caught)
                    if not keeper.insists:
                        keeper.error = _explained(node, error) or caught
                        return
                    keeper.tried.set()
                    failures = 1 if trio.current_time() - began > STEADY_SECONDS else failures + 1
                    trace = None if isinstance(error, HubbubError) else error
                    outlook = "" if self._closing or keeper.scope.cancel_called else "; restarting it"
                    log.error("%s failed%s", node.label, outlook, extra={"error": error}, exc_info=trace)
                    await trio.sleep(backoff(failures))
                finally:
                    keeper.tried.set()
                await trio.lowlevel.checkpoint()

    async def _run(self, node: Node, keeper: _Keeper) -> None:
        run, slot = _Run(), node.slot
        self._runs[node] = run
        try:
            with run.scope:  # shielded, so that parts stop in order and not all at once
                async with trio.open_nursery() as nursery:
                    async with node.open(nursery) as slot.value:
                        keeper.insists = True
                        keeper.tried.set()
                        slot.up.set()
                        try:
                            await run.halt.wait()
                        finally:
                            slot.up = trio.Event()
                            await self._halt([other for other in self.nodes if node in other.requires])
                    nursery.cancel_scope.cancel()
            if not run.halt.is_set():
                raise HubbubError(f"{node.label} cancelled itself")
            if trio.current_time() >= run.scope.deadline:
                log.warning("%s did not stop within %d s, and was cancelled", node.label, STOP_SECONDS)
        finally:
            slot.value = None
            del self._runs[node]
            run.over.set()

    async def _halt(self, nodes: Sequence[Node]) -> None:
        for node in reversed(nodes):
            if run := self._runs.get(node):
                if not node.is_up and not run.halt.is_set():
                    run.scope.cancel()  # still starting, or already failing
                run.halt.set()
                run.scope.deadline = min(run.scope.deadline, trio.current_time() + STOP_SECONDS)
                with trio.CancelScope(shield=True):
                    await run.over.wait()


def _explained(node: Node, error: BaseException) -> HubbubError | None:
    """A plugin may import what is heavy only as it starts."""
    if not isinstance(error, ImportError):
        return None
    return HubbubError(f"{node.label} failed to start: {describe_failure(error)}. {remedy(error, None)}")
