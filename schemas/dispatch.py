"""Work among agents: what each can do, the tasks that they are given, and pipelines of such tasks."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

import msgspec

from hubbub.schemas.chat import Chat, Sender
from hubbub.schemas.errors import HubbubError
from hubbub.schemas.events import Event, Value
from hubbub.schemas.phrases import Language
from hubbub.schemas.scopes import Provenance
from hubbub.schemas.tasks import Task, TaskStatus

AgentStatus = Literal["online", "busy", "offline"]
StageStatus = Literal["PENDING", "RUNNING", "COMPLETED", "FAILED", "SKIPPED", "CANCELLED"]


class ActionFailed(HubbubError):
    """Trying again would not help, or would not be safe. An `InputError` is not retried either."""


class ActionSpec(Value, frozen=True, kw_only=True, omit_defaults=False):
    name: str
    description: str
    inputs: dict[str, Any]
    """A JSON Schema, like `outputs`."""
    outputs: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Action:
    """`hubbub.kernel.action` makes one from a function. After a crash it runs again, so it should be idempotent."""

    spec: ActionSpec
    run: Callable[[Task], Awaitable[dict[str, Any]]]


class Actions(Protocol):
    """Provided by a plugin that gives its agent capabilities."""

    def actions(self) -> Sequence[Action]: ...


class AgentCard(Value, frozen=True, kw_only=True, omit_defaults=False):
    name: str
    id: str
    version: str
    capabilities: tuple[ActionSpec, ...]
    """`text`, which takes a free-text task, is always among them."""
    endpoint: str
    status: AgentStatus = "offline"
    """`busy` if each process that runs it is at its concurrency cap."""
    running: int = 0
    processes: int = 0
    last_heartbeat: float | None = None

    def action(self, name: str) -> ActionSpec | None:
        return next((spec for spec in self.capabilities if spec.name == name), None)


class Registry(Protocol):
    async def agents(self, capability: str | None = None) -> Sequence[AgentCard]:
        """Those of the config, and those that other processes have registered, by name."""

    async def agent(self, name: str) -> AgentCard | None:
        """By its name or its id."""


class Submission(Value, frozen=True, kw_only=True, forbid_unknown_fields=True):
    task_id: str = ""
    """The same task under the same id is taken once. Empty: a new id."""
    agent_name: str = ""
    """Empty: any online agent that has the action."""
    task_type: str = "text"
    priority: int = 5
    """0 to 9, and 9 goes first."""
    input_data: dict[str, Any] = msgspec.field(default_factory=dict)
    callback_url: str = ""
    timeout_seconds: float | None = None
    """For each attempt. None: the dispatcher's setting, as for `retries`."""
    retries: int | None = None


class Requester(Value, frozen=True, kw_only=True):
    """The people in a chat on whose behalf work is done. It has their rights, and is erased with their content."""

    chat: Chat
    askers: tuple[Sender, ...]
    agent: str
    """The id of the agent that they asked."""
    provenance: Provenance
    language: Language = "en"


class TaskReport(Value, frozen=True, kw_only=True, omit_defaults=False):
    """A dispatched task, as commands, HTTP and callbacks show it."""

    task_id: str
    agent_name: str
    """The id of the agent that has taken it, or that it waits for. Empty while any will do."""
    task_type: str
    priority: int
    input_data: dict[str, Any]
    callback_url: str
    created_at: float
    timeout_seconds: float
    status: TaskStatus
    attempts: int
    changed_at: float
    outputs: dict[str, Any]
    error: str
    """Why it, or its last attempt, failed."""
    callback: str = ""
    """`pending`, `delivered`, or `failed: ` and why."""

    @property
    def is_open(self) -> bool:
        return self.status in ("PENDING", "RUNNING", "RETRY")


class TaskChanged(Event, frozen=True, kw_only=True):
    """Emitted on `task.changed.<status>`, in lower case, once a dispatched task's new status is stored."""

    task_id: str
    status: TaskStatus


class Dispatcher(Protocol):
    """Bad input, and an unknown id where a task is needed, raise `InputError`."""

    async def submit(self, submission: Submission, requester: Requester | None = None) -> TaskReport:
        """Raises `Conflict` if another task has its id."""

    async def get(self, task_id: str) -> TaskReport | None: ...

    async def recent(self, limit: int, *, dead: bool = False) -> Sequence[TaskReport]:
        """The newest first. With `dead`, the dead letters: those that used up their tries."""

    async def cancel(self, task_id: str) -> TaskReport:
        """One that has ended stays as it is."""

    async def retry(self, task_id: str) -> TaskReport:
        """Give one that has failed its tries anew."""

    async def gather(
        self, task_ids: Sequence[str], timeout: float | None = None, *, first: bool = False
    ) -> Sequence[TaskReport]:
        """Wait until all have ended, or the `first`, or the time is up. Outside `hubbub run`, run them meanwhile."""


class StageReport(Value, frozen=True, kw_only=True, omit_defaults=False):
    status: StageStatus = "PENDING"
    outputs: dict[str, Any] = msgspec.field(default_factory=dict)
    error: str = ""
    attempts: int = 0
    undo: StageStatus | None = None
    """How its undoing stands, once that has begun."""


class RunReport(Value, frozen=True, kw_only=True, omit_defaults=False):
    """A pipeline's run, as `hubbub pipeline run --json` prints it."""

    run_id: str
    name: str
    status: Literal["RUNNING", "COMPLETED", "FAILED", "CANCELLED"] = "RUNNING"
    stages: dict[str, StageReport]
    created_at: float


class Pipelines(Protocol):
    """A fault in a file or its variables, and an unknown id, raise `InputError` before anything runs."""

    async def check(self, file: Path, variables: Mapping[str, Any]) -> Sequence[Sequence[str]]:
        """The names of its stages, in groups that could run side by side."""

    async def start(self, file: Path, variables: Mapping[str, Any], *, fresh: bool = False) -> RunReport:
        """Unless `fresh`, an unfinished run of the same stages and variables is given instead of a new one.

        Text that is given for a variable whose default is no text is read as that type.
        """

    async def follow(self, run_id: str, on_change: Callable[[RunReport], None] | None = None) -> RunReport:
        """Take a run to its end. If this is cancelled or killed, it can be called again."""

    async def cancel(self, run_id: str) -> RunReport: ...

    async def recent(self, limit: int) -> Sequence[RunReport]:
        """The newest first."""
