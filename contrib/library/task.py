"""One task, shared by its caller and the agent's thread, and the middleware that reports on it."""

import itertools
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import trio

from hubbub.contrib.library.events import Phase, StreamEvent, TextDelta, ToolCalled, ToolReturned
from hubbub.contrib.library.loops import Channel, Home
from hubbub.contrib.library.output import Output
from hubbub.kernel import middleware, redact
from hubbub.schemas import TOOL_CALL, Denied, Message, Suspended, ToolRequest, ToolResult, Turn


@dataclass(eq=False)
class Task:
    """Callers touch only `events`, `stop` and `over`."""

    message: Message
    output: Output
    streams: bool
    on_input: Callable[[str], object] | None
    home: Home
    events: Channel[StreamEvent[Any] | Exception] = field(default_factory=Channel)
    """It ends with `Completed` or an error."""
    stop: Future[None] = field(default_factory=Future)
    over: Future[None] = field(default_factory=Future)
    resumed: trio.Event = field(default_factory=trio.Event)
    questions: dict[str, None] = field(default_factory=dict)
    """Those that wait for an answer, oldest first."""
    text: str = ""
    calls: "itertools.count[int]" = field(default_factory=lambda: itertools.count(1))
    suspended_calls: list[ToolCalled] = field(default_factory=list)

    def emit(self, event: StreamEvent[Any]) -> None:
        if self.streams:
            self.events.put(event)

    def write(self, text: str) -> None:
        """Take the answer so far."""
        if (text := text.strip()) and text != self.text:
            first = not self.text or not text.startswith(self.text)
            self.emit(TextDelta(text if first else text[len(self.text) :], first))
            self.text = text


current: ContextVar[Task | None] = ContextVar("task", default=None)


class WatchedTurn:
    """A turn whose phases, drafts and questions reach its task at once. The bus may drop or reorder them."""

    def __init__(self, turn: Turn, task: Task) -> None:
        self._turn, self._task = turn, task
        self.streams = task.streams and task.output.schema is None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._turn, name)

    def enter(self, phase: str, detail: str = "") -> None:
        self._turn.enter(phase, detail)
        if phase == "model":
            self._task.text = ""
        if phase not in ("tool", "tool_result"):
            self._task.emit(Phase(phase, detail))

    def draft(self, text: str, *, tentative: bool = False) -> None:
        self._task.write(text)  # else no model's first answer would stream; a new `first` takes reasoning back

    async def ask(self, name: str, question: str, seconds: float) -> Message | None:
        self._task.questions.setdefault(question.strip())
        answer = await self._turn.ask(name, question, seconds)
        self._task.questions.pop(question.strip(), None)
        return answer


@middleware(TOOL_CALL, "observe")
async def report_call(request: ToolRequest, call_next: Callable[[ToolRequest], Awaitable[ToolResult]]) -> ToolResult:
    if not (task := current.get()) or not task.streams:
        return await call_next(request)
    name, arguments = request.tool.spec.name, deepcopy(dict(request.arguments))
    if call := next((c for c in task.suspended_calls if (c.name, c.arguments) == (name, arguments)), None):
        task.suspended_calls.remove(call)
    else:
        task.emit(call := ToolCalled(name, arguments, next(task.calls)))
    try:
        result = await call_next(request)
    except Suspended:
        task.suspended_calls.append(call)
        raise
    except Exception as error:
        task.emit(ToolReturned(name, redact(str(error)), "denied" if isinstance(error, Denied) else "error", call.id))
        raise
    task.emit(ToolReturned(name, result.content, result.status, call.id))
    return result
