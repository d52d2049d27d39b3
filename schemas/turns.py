"""Turns from outside: their stored records, their events, and the services that start and present them."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol

import msgspec

from hubbub.schemas.batch import Batch
from hubbub.schemas.chat import Chat, Message, Origin
from hubbub.schemas.conversation import Verdict
from hubbub.schemas.events import Event, Value
from hubbub.schemas.model import Usage
from hubbub.schemas.turn import Outcome

TurnState = Literal["bundling", "deciding", "running", "using_tools", "suspended", "finalising", "ended", "cancelled"]


class Step(Value, frozen=True, kw_only=True):
    path: str
    """The names of the enclosing steps and its own, joined by `/`."""
    kind: str
    order: int
    started: float
    duration_ms: float = 0.0
    finished: bool = True
    result: msgspec.Raw = msgspec.Raw(b"null")
    usage: Usage = Usage()
    given: str = ""


class TurnRecord(Value, frozen=True, kw_only=True):
    id: str
    agent: str
    messages: tuple[Message, ...]
    started: float
    state: Literal["running", "suspended", "ended"] = "running"
    verdict: Verdict | None = None
    added: tuple[Message, ...] = ()
    """What it took in while it ran."""
    interim: tuple[Message, ...] = ()
    """What it said on the way, and the answers to its questions."""
    left: tuple[str, ...] = ()
    """The senders who stopped their share of a merged turn."""
    touched: bool = False
    """It has sent something or run a tool with effects, so it cannot start again."""
    history_until: int | None = None
    """The last position of the chat's history that it saw."""
    ended: float | None = None
    outcome: Outcome | None = None
    usage: Usage = Usage()

    @property
    def origin(self) -> Origin:
        return self.messages[0].origin


class TurnChanged(Event, frozen=True, kw_only=True):
    """Emitted on `turn.<agent>.<state>`. Its correlation id is the turn's id."""

    agent: str
    chat: Chat
    sender_id: str
    state: TurnState
    waiting_for: Literal["", "time", "person"] = ""
    outcome: Outcome | None = None
    """Set when a turn ends. A bundle that got no turn ends without one."""


class PhaseChanged(Event, frozen=True, kw_only=True):
    """Emitted on `phase.<agent>.<phase>`. Its correlation id is the turn's id."""

    agent: str
    chat: Chat
    phase: str
    """`model`, `tool` and `tool_result` for the built-in brain."""
    detail: str = ""


class Turns(Protocol):
    """One agent's turns."""

    def submit(self, batch: Batch, message: Message) -> None:
        """Queue work in its sender's lane. With the origin `schedule` or `task`, it always gets a turn."""

    async def wake(self, key: str, value: object, batch: Batch | None = None) -> bool:
        """Resume the turn that waits on `key`, and commit `batch` with that. False if none waits."""

    async def cancel(self, chat: Chat, sender_id: str, *, before: int | None = None) -> bool:
        """End a lane's turn, and drop its waiting messages up to a position. False if it was idle."""

    async def idle(self, chat: Chat, sender_id: str) -> None:
        """Wait until a lane has no work, or its turn waits for a person."""

    def reset(self, batch: Batch, chat: Chat) -> None:
        """Keep all that was said in a chat so far out of later turns."""


class TurnArchive(Protocol):
    """One agent's stored turns, for the operator."""

    async def get(self, turn_id: str) -> TurnRecord | None: ...

    async def steps(self, turn_id: str) -> Sequence[Step]:
        """In the order in which they began."""

    async def recent(self, limit: int, before: str | None = None) -> Sequence[TurnRecord]:
        """The newest first."""


class TaskResult(msgspec.Struct, frozen=True, kw_only=True):
    """A turn as `hubbub ask --json` prints it."""

    task_id: str
    status: Literal["PENDING", "RUNNING", "PAUSED", "COMPLETED", "FAILED", "CANCELLED"]
    final_answer: str
    termination_reason: str | None
    steps: list[dict[str, Any]]
    duration_ms: int
    token_usage: dict[str, int]
    cognition: dict[str, Any]
    error: str | None = None


class Journal(Protocol):
    async def result(self, turn_id: str) -> TaskResult | None: ...
