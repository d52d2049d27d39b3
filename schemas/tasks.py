"""Durable tasks: the one record that all deferred and delegated work has, and the service that runs it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, Protocol

from hubbub.schemas.batch import Batch
from hubbub.schemas.chat import Chat, Message, Sender
from hubbub.schemas.events import Value
from hubbub.schemas.phrases import Language
from hubbub.schemas.scopes import Audience, Provenance
from hubbub.schemas.turns import TurnArchive, Turns

TaskStatus = Literal["PENDING", "RUNNING", "RETRY", "COMPLETED", "FAILED", "CANCELLED"]

TASK_SIGNAL = "task:"
"""With a task's id after it, the key on which a turn waits for that task. Such a turn waits for no person."""


class Task(Value, frozen=True, kw_only=True):
    task_id: str
    agent_name: str
    """The id of the agent that runs it."""
    task_type: str = "text"
    """`text` runs as a turn, and nobody runs a `todo`: both keep their words in `input_data["text"]`.
    Any other names an action."""
    priority: int = 5
    """0 to 9, and 9 goes first."""
    input_data: dict[str, Any]
    created_at: float
    timeout_seconds: float
    """For each attempt."""
    callback_url: str = ""

    chat: Chat
    askers: tuple[Sender, ...]
    """Its creator, and then the other senders of a merged turn."""
    via: tuple[str, ...]
    """The ids of the agents that passed it on, from the one that was asked in the chat."""
    language: Language = "en"
    unattended: bool = False
    needs: tuple[str, ...] = ()
    """The tasks of its chat that must complete first."""
    lineage: tuple[str, ...] = ()
    """The tasks that it is part of, the outermost first."""
    awaited_by: str = ""
    """A turn of the last agent in `via`. Until `awaited_until`, the result goes to it and not to the chat."""
    awaited_until: float = 0.0

    status: TaskStatus = "PENDING"
    attempts: int = 0
    changed_at: float = 0.0
    """When it took its status."""
    result: str = ""
    reason: str = ""
    """Why it, or its last attempt, did not complete."""

    @property
    def text(self) -> str:
        return str(self.input_data.get("text", ""))

    @property
    def cause(self) -> Message:
        """Its asker in its chat: for the audience of a read, and for whose spending a model call is."""
        return Message(id=self.task_id, chat=self.chat, sender=self.askers[0], origin="task")

    @property
    def is_open(self) -> bool:
        return self.status in ("PENDING", "RUNNING", "RETRY")


class Tasks(Protocol):
    """The process's tasks. Each belongs to a chat, and is run by whoever holds that chat's lease."""

    async def submit(self, batch: Batch, task: Task, provenance: Provenance) -> None:
        """Add a task once `batch` commits. Raises `InputError` if it passes a limit, or could never run."""

    async def get(self, chat: Chat, task_id: str, audience: Audience) -> Task | None: ...

    async def recent(self, chat: Chat, audience: Audience, limit: int, before: str | None = None) -> Sequence[Task]:
        """The newest first. Pass the last id as `before` for the next page."""

    async def update(
        self, task: Task, *, status: TaskStatus | None = None, priority: int | None = None, result: str = ""
    ) -> Task:
        """Cancel an open task, end a to-do, or set a priority. Raises `InputError` for any other change."""

    async def may_run(self, message: Message) -> bool:
        """False if it starts a task that has since ended, or whose askers' roles have changed."""

    def worker(self, agent: str, turns: Turns, archive: TurnArchive) -> AbstractContextManager[None]:
        """Meanwhile, the agent with this id takes tasks."""
