"""What an agent's plugins add to it, and the order in which middleware runs."""

import logging
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar, get_args

import trio

from hubbub.kernel.hooks import Command, Middleware, PromptSection, Stage
from hubbub.kernel.identity import Agent
from hubbub.schemas import Denied, Seam, Tool

Q = TypeVar("Q")
R = TypeVar("R")
_Next = Callable[[Any], Awaitable[Any]]

OBSERVER_SECONDS = 5
GUARD_SECONDS = 60

log = logging.getLogger("hubbub.kernel")


@dataclass
class Extensions:
    """A need like any service. Each function here is called without its plugin's needs."""

    agent: Agent
    tools: dict[str, Tool] = field(default_factory=dict)
    prompt_sections: dict[str, PromptSection] = field(default_factory=dict)
    commands: dict[str, Command] = field(default_factory=dict)
    _chains: dict[str, list[Middleware]] = field(default_factory=dict, init=False)

    async def through(self, seam: Seam[Q, R], request: Q, final: Callable[[Q], Awaitable[R]]) -> R:
        """Pass a request through observers, then transforms, then guards, to `final`."""
        call = final
        for layer in reversed(self._chains.get(seam.name, ())):
            call = partial(_STAGES[layer.stage], layer.function, call)
        return await call(request)

    def _wrap(self, layer: Middleware) -> None:
        chain = self._chains.setdefault(layer.seam.name, [])
        chain.append(layer)
        chain.sort(key=lambda other: get_args(Stage).index(other.stage))


class _Passage:
    """The `call_next` of an observer or a guard: it runs once, on the request as it is, and keeps the outcome.

    With a nursery the call runs there, where the middleware's own cancel scopes cannot reach it.
    """

    def __init__(self, inner: _Next, request: object, seconds: float, nursery: trio.Nursery | None = None) -> None:
        self._call, self._seconds, self._nursery = partial(inner, request), seconds, nursery
        self.scope, self.entered, self._over = trio.move_on_after(seconds), False, trio.Event()
        self.error: BaseException | None = None

    async def __call__(self, _request: object = None) -> Any:
        if not self.entered:
            self.entered, self.scope.deadline = True, math.inf  # the limit is on the middleware's own time
            if self._nursery:
                self._nursery.start_soon(self._run)
            else:
                await self._run()
        if not self._over.is_set():
            await self._over.wait()
        return self.result()

    async def _run(self) -> None:
        try:
            self._value = await self._call()
        except BaseException as error:
            self.error = error
        self.scope.deadline = trio.current_time() + self._seconds
        self._over.set()

    def result(self) -> Any:
        if self.error:
            raise self.error
        return self._value


async def _observe(function: Callable[..., Awaitable[Any]], inner: _Next, request: object) -> Any:
    try:
        async with trio.open_nursery() as nursery:
            passage = _Passage(inner, request, OBSERVER_SECONDS, nursery)
            try:
                with passage.scope:
                    await function(request, passage)
            except Exception as error:
                if error is not passage.error:
                    log.exception("the observer %s failed", function.__name__)
    except BaseExceptionGroup as group:
        raise group.exceptions[0] from None  # `Suspended` or a cancellation, which callers expect bare
    if passage.scope.cancelled_caught:
        log.error("the observer %s took too long", function.__name__)
    return passage.result() if passage.entered else await inner(request)


async def _transform(function: Callable[..., Awaitable[Any]], inner: _Next, request: object) -> Any:
    return await function(request, inner)


async def _guard(function: Callable[..., Awaitable[Any]], inner: _Next, request: object) -> Any:
    passage = _Passage(inner, request, GUARD_SECONDS)
    try:
        with passage.scope:
            await function(request, passage)
    except Exception as error:
        if isinstance(error, Denied) or error is passage.error:
            raise
        log.exception("the guard %s failed", function.__name__)
        raise Denied(f"the guard {function.__name__} failed") from None
    if not passage.entered or passage.scope.cancelled_caught or isinstance(passage.error, trio.Cancelled):
        raise Denied(f"the guard {function.__name__} did not let it pass")
    return passage.result()


_STAGES = {"observe": _observe, "transform": _transform, "guard": _guard}
