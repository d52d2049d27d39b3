"""The services on a message's way, before and after its turn."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Literal, Protocol

from hubbub.schemas.adapter import Capabilities, Receipt
from hubbub.schemas.batch import Batch, Key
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


class Verdict(Value, frozen=True, kw_only=True):
    reply: bool
    reason: str
    score: float | None = None
    """How likely it is that the bundle was meant for the agent, if that had to be guessed."""
    optional: bool = False
    """The agent may choose silence."""
    detail: str = ""
    """The figures behind the reason, for `/why`."""


class Fate(Value, frozen=True, kw_only=True):
    """What became of a message, for one agent."""

    status: Literal["answered", "silent", "cancelled", "expired", "failed"]
    reason: str = ""
    turn_id: str = ""
    verdict: Verdict | None = None
    """The reply policy's, if it was asked."""


class MessageSettled(Event, frozen=True, kw_only=True):
    """Emitted on `settled.<agent>.<status>`, once the fate is stored.

    The status is `answered`, `silent`, `cancelled`, `expired` or `failed`.
    """

    agent: str
    chat: Chat
    message_id: str
    fate: Fate


class Addressee(Value, frozen=True, kw_only=True):
    """Someone whom a part answers."""

    sender_id: str
    name: str = ""
    message_id: str = ""
    """Their last message that it answers. Empty for work that no adapter delivered."""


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
    """It is a turn's reply."""
    filler: bool = False
    """A pre-reply: it goes ahead of the queue, and is dropped if its turn's reply is queued first."""
    turn_id: str = ""
    addressees: tuple[Addressee, ...] = ()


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

    async def recent(self, chat: Chat, audience: Audience, before: int | None, limit: int) -> Sequence[Message]:
        """What was said before a position, or up to now, oldest first, with edits and recalls applied."""

    async def find(self, chat: Chat, audience: Audience, message_id: str) -> Message | None:
        """A message of a thread or its channel, as last edited. None if it was never heard, or too long ago.

        One that was recalled, refused or erased has no segments.
        """

    async def events(self, chat: Chat, audience: Audience, after: int, limit: int) -> Sequence[Message]:
        """What came past a position, oldest first. Edits and recalls are among them, and not applied."""

    def note_sent(self, batch: Batch, part: Part, message_id: str) -> None:
        """Make an agent's output context for the others, and never a trigger."""

    async def author(self, chat: Chat, message_id: str) -> str | None:
        """The agent that wrote a message, if one of ours did."""

    async def spoke_at(self, chat: Chat) -> float | None:
        """When one of our agents last said something in a group. It costs far less than `recent`."""

    async def owner_spoke(self, chat: Chat, user: str) -> bool:
        """Whether a user has ever spoken in a chat or its threads while listed as an agent's owner."""

    async def chats(self, name: str = "", *, after: Key | None = None, limit: int | None = None) -> Sequence[Chat]:
        """Every chat in which something was said, for the operator; or the one `adapter:id` and its threads.

        They come in the order of their keys. Pass the last key as `after` for the next page.
        """


class Cut(Value, frozen=True, kw_only=True):
    count: int
    """How many of the waiting messages make the next bundle."""
    ready_at: float
    """When its turn may start, unless another message comes first."""
    closes_at: float = 0.0
    """Until when a fragment would still join it. A turn that started early then starts again."""


class Bundler(Protocol):
    def cut(self, waiting: Sequence[Message]) -> Cut:
        """Decide on the next bundle of a lane, from at least one message."""


class Merger(Protocol):
    @property
    def window_seconds(self) -> float:
        """How long after a group message its turn waits for other people's."""

    def joins(self, gathered: Sequence[Sequence[Message]], bundle: Sequence[Message]) -> bool:
        """Whether a bundle may share a turn with these; with none, whether it may share one at all."""


class ReplyPolicy(Protocol):
    async def decide(self, bundle: Sequence[Message], batch: Batch) -> Verdict:
        """Whether a bundle gets a turn. What is staged in `batch` commits with what follows.

        A bundle that is refused early is put again if a fragment joins it, and its first `batch` is dropped.
        """


class Etiquette(Protocol):
    """The reply policy's rules, for work that does not pass through it."""

    async def is_blocked(self, message: Message) -> bool:
        """Whether an owner has blocked its sender."""

    def quiet_hours(self, chat: Chat) -> Sequence[str]:
        """For `span_at`."""


class Initiative(Value, frozen=True, kw_only=True):
    """An attempt to speak first. If its verdict allows a turn, the inbox has a fate under its id."""

    id: str
    agent: str
    time: float
    verdict: Verdict


class Initiatives(Protocol):
    async def recent(self, chat: Chat) -> Sequence[Initiative]:
        """Every agent's, oldest first."""


class Outbox(Protocol):
    def stage(self, batch: Batch, part: Part) -> None:
        """Send a part once the batch commits, after the chat's earlier parts."""

    async def revise(self, edit: Part) -> Receipt:
        """Try once to edit a draft, and store nothing."""

    async def show_typing(self, coming: Part) -> None:
        """Try once, where the platform has such a sign. Each call needs a part id of its own."""

    async def withdraw(self, lane: Lane) -> Sequence[Part]:
        """Take back what is unsent of the lane's own turns' output. Gives the parts of which nothing went out."""

    async def flush(self, chat: Chat) -> None:
        """Wait until nothing is queued for a chat."""

    def capabilities(self, chat: Chat) -> Capabilities:
        """What the chat's adapter last declared."""
