"""Steps: each runs once, and on a resume gives what it gave before."""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec
import trio
from msgspec.structs import replace

from hubbub.plugins.conversation.turns.desk import Desk
from hubbub.plugins.conversation.turns.ledger import Ledger
from hubbub.schemas import Batch, OutcomeUnknown, Step, Suspended, Usage, decode, encode

T = TypeVar("T")


@dataclass
class Frame:
    """A step that is running, or with no step, the turn itself."""

    owner: "Steps"
    step: Step | None = None
    batch: Batch = field(default_factory=Batch)
    usage: Usage = field(default_factory=Usage)
    names: Counter[str] = field(default_factory=Counter)

    def path_of(self, name: str) -> str:
        """A name that is used again gets a number."""
        self.names[name] += 1
        own = name.replace("/", "|") + (f"#{self.names[name]}" if self.names[name] > 1 else "")
        return f"{self.step.path}/{own}" if self.step else own


_running: ContextVar[Frame] = ContextVar("step")


def is_suspension(error: BaseException) -> bool:
    """A suspension may come wrapped, from a nursery in a tool."""
    return isinstance(error, Suspended) or (isinstance(error, BaseExceptionGroup) and not error.split(Suspended)[1])


class Steps:
    def __init__(self, desk: Desk, ledger: Ledger) -> None:
        self._desk, self._ledger = desk, ledger
        self.root = Frame(self)
        self._interrupted = {path for path, step in ledger.steps.items() if not step.finished}
        self.ahead = {path.partition("/")[0] for path in ledger.steps if not path.startswith(":")}
        """The recorded steps that a resumed turn has yet to reach."""
        self._order = max((step.order for step in ledger.steps.values()), default=0)

    @property
    def current(self) -> Frame:
        frame = _running.get(self.root)
        return frame if frame.owner is self else self.root

    async def run(
        self, path: str, returns: type[T], action: Callable[[], Awaitable[T]], kind: str, durable: bool, given: str = ""
    ) -> T:
        ledger, clock = self._ledger, self._desk.needs.clock
        self.ahead.discard(path)
        if (known := ledger.steps.get(path)) and known.finished:
            return decode(known.result, returns)
        self._order += 1
        begun = known or Step(path=path, kind=kind, order=self._order, started=clock.now(), finished=False, given=given)
        frame = Frame(self, begun)
        token = _running.set(frame)
        with self._desk.shift.finishing() if durable else nullcontext():
            try:
                value = await action()
            finally:
                _running.reset(token)
            took = round((clock.now() - begun.started) * 1000, 1)
            result = msgspec.Raw(encode(value))
            ledger.steps[path] = replace(begun, finished=True, result=result, duration_ms=took, usage=frame.usage)
            ledger.staged.append(frame.batch)
            if durable:
                await ledger.save("running")
        return value

    @asynccontextmanager
    async def effect(self, idempotent: bool) -> AsyncIterator[None]:
        frame = self.current
        if not (step := frame.step):
            raise RuntimeError("an effect belongs inside a step")
        if step.path in self._interrupted and not idempotent:
            raise OutcomeUnknown(f"{step.path} was interrupted, and may or may not have finished")
        await self._desk.shift.permit()
        await trio.lowlevel.checkpoint_if_cancelled()
        self._ledger.touch()
        self._ledger.steps[step.path] = step
        began, before = False, Batch().extend(frame.batch)
        try:
            await self._ledger.save("running")
            began = True
            yield
        except BaseException as error:
            frame.batch = before
            if not began or is_suspension(error):  # nothing is in doubt: it runs again, up to its wait
                del self._ledger.steps[step.path]
            raise
