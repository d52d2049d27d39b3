"""A `Turn` that is backed by a record: steps that hold others run again, and the rest give what they gave."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeVar

import msgspec
import trio

from hubbub.kernel import Agent
from hubbub.plugins.operations.journal.differences import in_messages
from hubbub.plugins.operations.journal.recording import Recording, is_request
from hubbub.schemas import (
    Batch,
    Context,
    Difference,
    Equipment,
    ExecutedCall,
    HubbubError,
    Message,
    ModelRequest,
    Phrase,
    Provenance,
    Segment,
    Step,
    Suspended,
    ToolResult,
    Usage,
    decode,
    encode,
)

T = TypeVar("T")

CONTAINERS = frozenset({"perception", "assessment", "plan", "patch", "execution", "reflection"})
GRACE_SECONDS = 1  # for a turn that hung in its own code, once its record is used up
UNMATCHED = ToolResult(
    content="Not run: this is a replay, and its record has no call of this tool with these arguments.", status="error"
)


class Asked(BaseException):
    """Carries a request out of a model step, in place of a call."""

    def __init__(self, request: ModelRequest) -> None:
        self.request = request


class OffTheRecord(Suspended):
    """The replay needs a result that the record lacks. As with a wait, steps beside it still finish."""


@dataclass
class _Frame:
    """Names steps as `turns` does."""

    prefix: str = ""
    names: Counter[str] = field(default_factory=Counter)

    def coming(self, name: str) -> str:
        return self.prefix + name.replace("/", "|") + (f"#{self.names[name] + 1}" if self.names[name] else "")

    def take(self, name: str) -> str:
        path = self.coming(name)
        self.names[name] += 1
        return path


class ReplayedTurn:
    streams, capabilities = False, None

    def __init__(self, recording: Recording, agent: Agent, *, anew: bool) -> None:
        """With `anew`, model steps are really asked, and the replay may take a way of its own."""
        record = recording.record
        self.id, self.agent, self.messages = record.id, record.agent, record.messages
        self.chat, self.optional = msgspec.structs.replace(self.messages[-1].chat, aside=""), recording.scene.optional
        self.sender = next(m.sender for m in reversed(self.messages) if record.leader in ("", m.sender.id))
        self.roles = frozenset.intersection(*map(agent.roles_of, self.messages))
        self.audience = self.messages[-1].audience(self.agent)
        self.provenance = Provenance.derived(message.provenance for message in self.messages)
        self.recording, self._anew = recording, anew
        self.differences: list[Difference] = []
        self.unvisited = dict(recording.steps)
        self.lacking: list[str] = []
        self.usage, self.scope = Usage(), trio.CancelScope()
        self._frames, self._root = ContextVar[_Frame]("frame"), _Frame()
        self._reused: set[str] = set()
        self._hurry()

    @property
    def _frame(self) -> _Frame:
        return self._frames.get(self._root)

    @property
    def batch(self) -> Batch:
        return Batch()

    def equipment(self) -> Equipment:
        return self.recording.equipment_at(self._frame.coming("model"))

    def differ(self, difference: Difference) -> None:
        """A changed message is in every later request too, and is told once."""
        if not any(_same(difference, known) for known in self.differences):
            self.differences.append(difference)

    async def context(self) -> Context:
        return self.recording.scene.context

    def executed_calls(self) -> Sequence[ExecutedCall]:
        reached = (step for path, step in self.recording.steps.items() if path not in self.unvisited)
        return [call for step in reached if (call := step.call)]

    async def phrase(self, phrase: Phrase) -> str:
        return phrase.to(self.recording.scene.language)

    async def step(
        self,
        name: str,
        returns: type[T],
        action: Callable[[], Awaitable[T]],
        *,
        kind: str = "step",
        durable: bool = True,
        given: str = "",
    ) -> T:
        await trio.lowlevel.checkpoint()
        path = self._frame.take(name)
        if kind in CONTAINERS:
            return await self._again(path, kind, action)
        if self._anew:
            return await self._afresh(path, kind, given, returns, action)
        if not (step := self._visit(path, kind)):
            return self._unrecorded(path, kind, given, returns)
        if is_request(kind, given) and path in self.recording.calls:
            await self._compare_request(step, given, action)
        elif given != step.given:
            self.differ(
                Difference(kind="input", path=path, detail="has another input", recorded=step.given, replayed=given)
            )
        return self._result(step, returns)

    async def _inside(self, path: str, action: Callable[[], Awaitable[T]]) -> T:
        token = self._frames.set(_Frame(f"{path}/"))
        try:
            return await action()
        finally:
            self._frames.reset(token)

    async def _again(self, path: str, kind: str, action: Callable[[], Awaitable[T]]) -> T:
        step = self.unvisited.pop(path, None)
        value = await self._inside(path, action)
        if self._anew:
            return value
        if not step:
            self._new(path, kind)
        elif msgspec.json.decode(now := encode(value)) != msgspec.json.decode(step.result):
            then = bytes(step.result).decode()
            self.differ(
                Difference(kind="result", path=path, detail="has another result", recorded=then, replayed=now.decode())
            )
        self._hurry()
        return value

    async def _afresh(
        self, path: str, kind: str, given: str, returns: type[T], action: Callable[[], Awaitable[T]]
    ) -> T:
        if is_request(kind, given):
            return await self._inside(path, action)
        if kind == "tool":
            return self._reuse(path, given, returns)
        if step := self._visit(path, kind) or self.recording.namesake(path, kind):
            return self._result(step, returns)
        if kind != "recall":
            self._lack(path, kind, given)
        return await self._inside(path, action)  # it only reads, and the store takes no write

    def _reuse(self, path: str, given: str, returns: type[T]) -> T:
        """Equal calls get their results in the recorded order, and then the last again."""
        if uses := self.recording.tool_uses(given):
            step = next((use for use in uses if use.path not in self._reused), uses[-1])
            self._reused.add(step.path)
            self.unvisited.pop(step.path, None)
            return self._result(step, returns)
        self.differ(Difference(kind="new", path=path, detail="has no recorded result, and was not run", replayed=given))
        name, _, arguments = given.partition(" ")
        return decode(encode({"name": name, "arguments": arguments, "result": UNMATCHED}), returns)

    async def _compare_request(self, step: Step, given: str, action: Callable[[], Awaitable[object]]) -> None:
        try:
            await action()
        except Asked as asked:
            for difference in in_messages(step.path, step.given, given, asked.request):
                self.differ(difference)
            if (now := asked.request.temperature) != (then := self.recording.calls[step.path].temperature):
                detail = "has another temperature"
                self.differ(
                    Difference(kind="input", path=step.path, detail=detail, recorded=f"{then}", replayed=f"{now}")
                )

    def _visit(self, path: str, kind: str) -> Step | None:
        """A leaf stands for all that it holds."""
        if not (step := self.recording.steps.get(path)) or step.kind != kind:
            return None
        self._pass(path)
        return step

    def _pass(self, path: str) -> None:
        for inner in [other for other in self.unvisited if f"{other}/".startswith(f"{path}/")]:
            del self.unvisited[inner]
        self._hurry()

    def _hurry(self) -> None:
        if self.recording.cut_short and not self.unvisited and not self._anew:
            self.scope.relative_deadline = GRACE_SECONDS

    def _result(self, step: Step, returns: type[T]) -> T:
        with suppress(ValueError):
            return decode(step.result, returns)
        self.differ(Difference(kind="result", path=step.path, detail="has a result that its code no longer reads"))
        self.lacking.append(step.path)
        raise OffTheRecord

    def _new(self, path: str, kind: str, given: str = "") -> None:
        """In a record that was cut short, the step that was under way is missing."""
        if self._anew or not self.recording.cut_short:
            shown = "" if kind == "model" else given
            self.differ(Difference(kind="new", path=path, detail=f"is a new step of the kind {kind}", replayed=shown))

    def _unrecorded(self, path: str, kind: str, given: str, returns: type[T]) -> T:
        """A new recall finds nothing, so that the replay can go on to show what else differs."""
        for nothing in (b"{}", b"[]", b'""') if kind == "recall" and not self.recording.cut_short else ():
            with suppress(ValueError):
                found = decode(nothing, returns)
                self._new(path, kind, given)
                return found
        self._lack(path, kind, given)

    def _lack(self, path: str, kind: str, given: str = "") -> NoReturn:
        self._new(path, kind, given)
        self._pass(path)
        self.lacking.append(path)
        raise OffTheRecord

    def _given_or(self, name: str, kind: str, returns: Any, otherwise: Any) -> Any:
        """For steps that a replay can do without."""
        if step := self._visit(path := self._frame.take(name), kind):
            return self._result(step, returns)
        if not self._anew:
            if self.recording.cut_short:
                self._lack(path, kind)
            self._new(path, kind)
        return otherwise

    async def listen(self) -> Sequence[Message]:
        step = self._visit(self._frame.take("listen"), "listen")
        return self._result(step, tuple[Message, ...]) if step else ()

    async def now(self, name: str) -> float:
        return float(self._given_or(name, "clock", float, self.recording.record.started))

    async def say(self, name: str, content: str | Sequence[Segment]) -> None:
        self._given_or(name, "say", object, None)

    async def sleep(self, name: str, seconds: float) -> None:
        self._given_or(name, "wait", object, None)

    async def wait(
        self, name: str, key: str, returns: type[T], seconds: float, *, say: str | Sequence[Segment] = ""
    ) -> T | None:
        result: T | None = self._given_or(name, "wait", returns | None, None)
        return result

    async def ask(self, name: str, question: str, seconds: float) -> Message | None:
        last = self.messages[-1]
        return None if last.unattended or last.chat.aside else await self.wait(name, "", Message, seconds)

    def effect(self, *, idempotent: bool = False) -> AbstractAsyncContextManager[None]:
        raise HubbubError("a replay has no effects")

    def spend(self, usage: Usage) -> None:
        self.usage += usage

    def drawn_on(self) -> tuple[str, ...]:
        return ()

    def draw_on(self, users: object) -> None:
        pass

    async def notify(self, topic: str, text: str | Phrase, quiet_seconds: float) -> None:
        pass

    def draft(self, text: str, *, tentative: bool = False) -> None:
        pass

    def preface(self, text: str) -> None:
        pass

    def enter(self, phase: str, detail: str = "") -> None:
        pass


def _same(one: Difference, other: Difference) -> bool:
    anywhere = one.kind == "message"
    return one == (msgspec.structs.replace(other, path=one.path) if anywhere else other)
