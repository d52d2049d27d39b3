"""What a task gives its caller: events on the way, requests, and the result."""

from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeAlias, TypeVar

from hubbub.contrib.library.loops import settle
from hubbub.schemas import InputError, Sender, TaskResult

T = TypeVar("T")

_BLANK = "(no answer)"  # an empty message would wake no turn


class Result(TaskResult, Generic[T], frozen=True, kw_only=True):
    output: T | None = None
    """The answer as the output type. None unless the task completed."""


@dataclass(frozen=True)
class Phase:
    name: str
    """`perceive`, `assess`, `plan`, `execute`, `reflect`, `answer`, or `model` for each model call."""
    detail: str = ""
    """For people to read. Its wording may change."""


@dataclass(frozen=True)
class TextDelta:
    text: str
    first: bool = False
    """It begins a new text. The pieces since the last such one make the final answer."""


@dataclass(frozen=True)
class Notice:
    """Something said beside the answer, as by a tool or about an outage."""

    text: str


@dataclass(frozen=True)
class ToolCalled:
    name: str
    arguments: Mapping[str, Any]
    id: int
    """Counts the task's calls, which may overlap. Its `ToolReturned` has the same."""


@dataclass(frozen=True)
class ToolReturned:
    name: str
    content: str
    status: Literal["ok", "error", "denied", "unknown"]
    id: int


@dataclass(frozen=True)
class InputRequest:
    """The task waits until this is answered, or its deadline passes."""

    question: str
    _answer: Future[str] = field(default_factory=Future, init=False, repr=False, compare=False)

    def answer(self, text: str) -> bool:
        """From any thread or loop, now or later. A blank one declines. False if the task waits for it no longer."""
        if not isinstance(text, str):
            raise InputError(f"an answer should be text, not {text!r}.")
        return settle(self._answer, text if text.strip() else _BLANK)


@dataclass(frozen=True)
class Completed(Generic[T]):
    """The last event, however the task ended."""

    result: Result[T]


StreamEvent: TypeAlias = Phase | TextDelta | Notice | ToolCalled | ToolReturned | InputRequest | Completed[T]


@dataclass(frozen=True, kw_only=True)
class ApprovalRequest:
    """A call that the sandbox's rules put to the approval callback."""

    tool: str
    arguments: Mapping[str, Any]
    action: str | None
    targets: tuple[str, ...]
    """What it really acts on, where the arguments do not show that, as with the far end of a link."""
    sender: Sender
    task_id: str
