"""The services on a message's way, before and after its turn."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Literal, Protocol

from hubbub.schemas.adapter import Capabilities, Receipt
from hubbub.schemas.batch import Batch
from hubbub.schemas.chat import Chat, Message
from hubbub.schemas.events import Event, Value
from hubbub.schemas.scopes import Audience, Provenance
from hubbub.schemas.segments import Segment


class Lane(Value, frozen=True):
    """One sender's messages to one agent in one chat. Within a lane, order holds."""

    agent: str
    chat: Chat
    sender_id: str

    @property
    def key(self) -> tuple[str, ...]:
        return self.agent, *self.chat.key, self.sender_id


class Fate(Value, frozen=True, kw_only=True):
    """What became of a message, for one agent."""

    status: Literal["answered", "silent", "cancelled", "expired", "failed"]
    reason: str = ""
    turn_id: str = ""


class MessageSettled(Event, frozen=True, kw_only=True):
    """Emitted on `settled.<agent>.<status>`, once the fate is stored."""

    agent: str
    chat: Chat
    message_id: str
    fate: Fate


class Part(Value, frozen=True, kw_only=True):
    """One entry of the outbox."""

    id: str
    """Stable across retries and restarts; for a turn's output, its id and the step's path."""
    agent: str
    chat: Chat
    provenance: Provenance
    segments: tuple[Segment, ...] = ()
    operation: str = "send"
    target_id: str = ""
    """The platform's id of the message to edit, delete or react to."""
    target_part: str = ""
    """Or our own id for it. An edit of a part that never arrived is sent as a new message."""
    reaction: str = ""
    draft: bool = False
    final: bool = False
    turn_id: str = ""


class PartSent(Event, frozen=True, kw_only=True):
    """Emitted on `send.<agent>.<status>` after each attempt."""

    part: Part
    receipt: Receipt


class Inbox(Protocol):
    def watch(self, agent: str, wake: Callable[[Lane], None]) -> AbstractContextManager[None]:
        """Call `wake` whenever one of the agent's lanes has something new."""

    async def lanes(self, agent: str, partition: str) -> Sequence[Lane]:
        """The lanes that have unsettled messages."""

    async def pending(self, lane: Lane, after: int, limit: int) -> Sequence[Message]:
        """A lane's unsettled messages past a position, oldest first."""

    def enqueue(self, batch: Batch, agent: str, message: Message) -> None:
        """Put work that no adapter delivered in its lane."""

    def settle(self, batch: Batch, agent: str, message: Message, fate: Fate) -> None:
        """Be done with a message."""

    def amend(self, batch: Batch, agent: str, message: Message) -> None:
        """Change a pending message, which keeps its place."""

    def redact(self, batch: Batch, message: Message) -> None:
        """Change how a message stands in what was said. With no segments, it is taken out."""

    async def fate(self, agent: str, chat: Chat, message_id: str) -> Fate | None: ...

    async def recent(self, chat: Chat, audience: Audience, before: int, limit: int) -> Sequence[Message]:
        """What was said before a position, oldest first, with edits and recalls applied."""

    def note_sent(self, batch: Batch, part: Part, message_id: str) -> None:
        """Make an agent's output context for the others, and never a trigger."""

    async def author(self, chat: Chat, message_id: str) -> str | None:
        """The agent that wrote a message, if one of ours did."""


class Cut(Value, frozen=True, kw_only=True):
    count: int
    """How many of the waiting messages make the next bundle."""
    ready_at: float
    """When it is complete, unless another message comes first."""


class Bundler(Protocol):
    def cut(self, waiting: Sequence[Message]) -> Cut:
        """Decide on the next bundle of a lane, from at least one message."""


class Verdict(Value, frozen=True, kw_only=True):
    reply: bool
    reason: str


class ReplyPolicy(Protocol):
    async def decide(self, bundle: Sequence[Message], batch: Batch) -> Verdict:
        """Whether a bundle gets a turn. What is staged in `batch` commits with what follows."""


class Outbox(Protocol):
    def stage(self, batch: Batch, part: Part) -> None:
        """Send a part once the batch commits, after the chat's earlier parts."""

    async def revise(self, edit: Part) -> Receipt:
        """Try once to edit a draft, and store nothing."""

    async def flush(self, chat: Chat) -> None:
        """Wait until nothing is queued for a chat."""

    def capabilities(self, chat: Chat) -> Capabilities:
        """What the chat's adapter last declared."""
