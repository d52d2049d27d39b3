"""Turns from outside: their stored records, their events, and the services that start and present them."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol

import msgspec

from hubbub.schemas.adapter import Capabilities, LookedUp
from hubbub.schemas.batch import Batch
from hubbub.schemas.chat import Chat, Message, Origin
from hubbub.schemas.conversation import Verdict
from hubbub.schemas.events import Event, Value
from hubbub.schemas.model import ModelProfile, ModelRequest, ToolSpec, Usage
from hubbub.schemas.phrases import Language
from hubbub.schemas.turn import Context, Conversations, ExecutedCall, Outcome
from hubbub.schemas.wording import Prompts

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

    @property
    def call(self) -> ExecutedCall | None:
        """Of a tool call that has ended."""
        if self.kind != "tool" or not self.finished:
            return None
        name, _, arguments = self.given.partition(" ")
        try:
            status = msgspec.json.decode(self.result, type=_ToolUse).result.status
        except msgspec.ValidationError:  # a plugin's own step of this kind
            return None
        return ExecutedCall(tool=name, arguments=arguments, status=status)


class _Status(Value, frozen=True):
    status: str = "ok"


class _ToolUse(Value, frozen=True):
    result: _Status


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
    reset: tuple[int, float] | None = None
    """The position and time of the last `/reset` that it saw; zeros if there was none."""
    platform: Capabilities | None = None
    """What its adapter had declared when it began."""
    looked_up: LookedUp | None = None
    """What its adapter was asked, and told."""
    leader: str = ""
    """The sender in whose lane it ran, if it is merged."""
    drew_on: tuple[str, ...] = ()
    """Other users whose content was recalled into it."""
    ended: float | None = None
    outcome: Outcome | None = None
    usage: Usage = Usage()

    @property
    def origin(self) -> Origin:
        return self.messages[0].origin


class Equipment(Value, frozen=True, kw_only=True):
    """What a model call had to work with. Calls that had the same share one stored copy."""

    profile: ModelProfile
    tools: tuple[ToolSpec, ...] = ()
    """Those on offer, before a few were picked for the request."""
    unlisted: tuple[str, ...] = ()
    """Those of `tools` that are named only on demand."""
    fixed: tuple[str, ...] = ()
    """All that the agent's plugins declare, on offer or not."""


class Scene(msgspec.Struct, frozen=True, kw_only=True):
    """What a stored turn found when it began, but for what has been erased since."""

    context: Context
    conversations: Conversations
    language: Language
    optional: bool


class TurnChanged(Event, frozen=True, kw_only=True):
    """Emitted on `turn.<agent>.<state>`. Its correlation id is the turn's id."""

    agent: str
    chat: Chat
    sender_id: str
    state: TurnState
    waiting_for: Literal["", "time", "person"] = ""
    outcome: Outcome | None = None
    """Set when a turn ends. A bundle that got no turn ends without one."""
    seconds: float = 0.0
    """With an outcome: how long after its last message came."""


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
        """Queue work in its sender's lane. With any origin but `message`, it always gets a turn."""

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

    async def scene(self, record: TurnRecord) -> Scene: ...

    def keep(self, batch: Batch, equipment: Equipment) -> str:
        """Stage it, unless it is stored already, and give the checksum that finds it."""

    async def equipment(self, checksum: str) -> Equipment | None: ...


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
    cost: float = 0.0
    """By each model's `prices` at the time."""
    prompt_version: str | None = None
    """None if the agent had no template and no character."""


class Difference(msgspec.Struct, frozen=True, kw_only=True):
    kind: Literal["message", "tools", "input", "result", "new", "missing", "answer"]
    path: str = ""
    """The first step that shows it."""
    detail: str
    recorded: str = ""
    """Empty for a message, of which only a checksum is kept."""
    replayed: str = ""


class Run(msgspec.Struct, frozen=True, kw_only=True):
    """One side of a replay. It has no status if it did not reach an end."""

    status: str | None
    final_answer: str
    termination_reason: str | None
    error: str | None
    usage: Usage


class Replay(msgspec.Struct, frozen=True, kw_only=True):
    """What `hubbub replay --json` prints."""

    task_id: str
    model: str | None
    identical: bool
    differences: tuple[Difference, ...]
    notes: tuple[str, ...]
    """Where the record ends, and what else may explain a difference."""
    recorded: Run
    replayed: Run


class Journal(Protocol):
    """Each gives None if there is no such turn."""

    async def result(self, turn_id: str) -> TaskResult | None: ...

    async def replay(self, turn_id: str, *, model: str | None = None, prompts: Prompts | None = None) -> Replay | None:
        """Run a turn again with no effects. With `model`, an instance of the config, its model steps are asked anew.

        With `prompts` they are too, and those take the place of the recorded wording.
        """

    async def preview(self, turn: str | Message, *, prompts: Prompts | None = None) -> ModelRequest | None:
        """The first request of a stored turn, or of the turn that a message would get. No model is asked."""
