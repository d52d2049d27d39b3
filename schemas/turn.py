"""A turn, as the brain, tools and middleware use it while it runs."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Literal, Protocol, TypeVar

from hubbub.schemas.adapter import Capabilities
from hubbub.schemas.batch import Batch
from hubbub.schemas.chat import Chat, Message, Sender
from hubbub.schemas.errors import HubbubError
from hubbub.schemas.events import Value
from hubbub.schemas.model import ModelProfile, ModelRequest, ModelResponse, OnDraft, Usage
from hubbub.schemas.phrases import Language, Phrase
from hubbub.schemas.scopes import Audience, Provenance
from hubbub.schemas.segments import Segment

T = TypeVar("T")


class Suspended(BaseException):
    """Unwinds a turn that waits. Let it pass: the turn runs again from the top, against its record."""


class OutcomeUnknown(HubbubError):
    """An effect was started before a crash, and nobody knows whether it finished."""


class ExecutedCall(Value, frozen=True, kw_only=True):
    """A tool call that a turn made, without its result."""

    tool: str
    arguments: str = ""
    """As JSON. In the history, only their start."""
    status: str = "ok"
    """That of its `ToolResult`."""


class Exchange(Value, frozen=True, kw_only=True):
    """One finished turn in a chat's history."""

    messages: tuple[Message, ...]
    """People's, and between them what the agent said on the way, which has `agent` set."""
    reply: str
    calls: tuple[ExecutedCall, ...] = ()
    number: int = 0
    """Counts its chat's exchanges. Like `position`, it is set when the exchange is read."""
    position: int = 0
    """Its place in the history. Places rise, with gaps."""


class Context(Value, frozen=True, kw_only=True):
    """Where and when a turn takes place, and what was said before it: oldest first, and within its audience."""

    history: tuple[Exchange, ...] = ()
    chatter: tuple[Message, ...] = ()
    """Recent messages in a group that are part of no exchange."""
    since: int = 0
    """The position of the chat's last reset, which tells one conversation from the next."""
    older: int = 0
    """If the conversation may have exchanges before `history`, a position that they all precede."""
    horizon: int = 0
    """If a group's conversation may have messages before `chatter`, a position that they all precede."""
    time: float = 0.0
    """When the turn began."""
    language: Language = "en"
    title: str = ""
    bot_name: str = ""
    """What our account is called in this chat."""
    platform: Capabilities | None = None
    quoted: tuple[Message, ...] = ()
    """What the turn's messages quote, as it stands now. One that only the platform knows has no time."""
    opening: Message | None = None
    """The message that began the thread."""
    names: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)
    """By id, of those who are mentioned and have said nothing here."""


class Reach(Value, frozen=True, kw_only=True):
    """How far back a `Context` goes, at most. A plugin may provide one."""

    exchanges: int = 30
    chatter: int = 30


class Conversations(Protocol):
    """One agent's history, beyond what a turn sees."""

    async def exchanges(
        self, chat: Chat, audience: Audience, *, after: int, before: int, limit: int, newest: bool = False
    ) -> Sequence[Exchange]:
        """Those between two positions, oldest first: the first `limit`, or the `newest`."""

    async def since(self, chat: Chat) -> int:
        """The position of the chat's last reset, or 0."""


class Outcome(Value, frozen=True, kw_only=True):
    """How a turn ended."""

    text: str = ""
    status: Literal["COMPLETED", "FAILED", "CANCELLED"] = "COMPLETED"
    reason: str = "completed"
    error: str = ""
    """For the operator, never for the chat."""


class Turn(Protocol):
    """Code that uses a turn runs again on each resume, so whatever must not repeat goes in a step.

    A step's `name` is unique within the step, tool call or turn that encloses it.
    """

    @property
    def id(self) -> str: ...

    @property
    def agent(self) -> str:
        """The agent's id."""

    @property
    def chat(self) -> Chat: ...

    @property
    def sender(self) -> Sender: ...

    @property
    def messages(self) -> Sequence[Message]:
        """The bundle that it answers, or several people's if it is merged."""

    @property
    def optional(self) -> bool:
        """Nobody called the agent, so it may stay silent."""

    @property
    def streams(self) -> bool:
        """Whether anyone sees its drafts."""

    @property
    def capabilities(self) -> Capabilities | None:
        """Those of its chat's adapter. None in a replay."""

    @property
    def roles(self) -> frozenset[str]:
        """The roles that all of its senders have now, `owner` among them."""

    @property
    def audience(self) -> Audience:
        """Pass this to every read."""

    @property
    def provenance(self) -> Provenance:
        """Pass this with every write of what was said or derived here."""

    @property
    def batch(self) -> Batch:
        """Writes staged here commit with the enclosing step's result, or else with the turn's end."""

    async def context(self) -> Context:
        """The same on each resume, but for what has been erased."""

    def executed_calls(self) -> Sequence[ExecutedCall]:
        """The tool calls that have ended so far."""

    async def listen(self) -> Sequence[Message]:
        """Take what its sender has added meanwhile. The turn then answers that too."""

    async def phrase(self, phrase: Phrase) -> str:
        """In the language of the conversation."""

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
        """The recorded result, or else run `action` and record it; with the next commit unless `durable`.

        `given` is a short digest of its input, by which a replay sees that it has changed.
        """

    def effect(self, *, idempotent: bool = False) -> AbstractAsyncContextManager[None]:
        """Within a step, store that it starts to act on the world.

        Raises `OutcomeUnknown` if it had started before, unless it is `idempotent`. If the block
        raises, what it staged in `batch` is dropped.
        """

    async def now(self, name: str) -> float:
        """The time, as a step."""

    async def say(self, name: str, content: str | Sequence[Segment]) -> None:
        """Send something to the chat, once."""

    async def notify(self, topic: str, text: str | Phrase, quiet_seconds: float) -> None:
        """Send a notice, unless this turn ever did on `topic`, or the chat got one within `quiet_seconds`."""

    async def sleep(self, name: str, seconds: float) -> None:
        """Suspend for a time."""

    async def wait(
        self, name: str, key: str, returns: type[T], seconds: float, *, say: str | Sequence[Segment] = ""
    ) -> T | None:
        """Suspend until `Turns.wake(key, value)`; None if `seconds` pass. `say` goes out once it waits."""

    async def ask(self, name: str, question: str, seconds: float) -> Message | None:
        """Suspend until the sender's next message in this chat; None if `seconds` pass."""

    def draft(self, text: str, *, tentative: bool = False) -> None:
        """Show the reply so far, where the adapter streams. `tentative` text may prove to be reasoning."""

    def preface(self, text: str) -> None:
        """Offer words for the pre-reply, which goes out only if the tools are slow."""

    def spend(self, usage: Usage) -> None:
        """Count tokens against the enclosing step."""

    def drawn_on(self) -> tuple[str, ...]:
        """The users whose content it has recalled so far, its senders aside."""

    def draw_on(self, users: Iterable[str]) -> None:
        """Say that these users' content was recalled into the turn, so that erasing theirs erases its record too."""

    def enter(self, phase: str, detail: str = "") -> None:
        """Tell observers that a phase begins."""


class Brain(Protocol):
    async def think(self, turn: Turn) -> Outcome:
        """Work out the reply."""


class Inference(Protocol):
    """An agent's way to its models: through the router, the tool protocol and the middleware."""

    def profile(self, stage: str = "reply") -> ModelProfile:
        """What a request of this stage must fit."""

    async def complete(
        self,
        request: ModelRequest,
        *,
        turn: Turn | None = None,
        messages: Sequence[Message] = (),
        on_draft: OnDraft | None = None,
    ) -> ModelResponse:
        """With a `turn`, call it within a step. Without, `messages` say whose spending it is.

        Raises `ModelError`, or `Denied` if a guard refuses.
        """


class Advisor(Protocol):
    """Small decisions by a model, outside any turn and without the agent's instructions."""

    async def choose(
        self,
        question: str,
        options: Sequence[str],
        *,
        about: Sequence[Message],
        after: Sequence[Message] = (),
        seconds: float = 5,
    ) -> str | None:
        """One of `options`, which are single words. None if the model fails, is late or names none.

        It sees `about` as the new messages, and `after` as the earlier ones, both fenced as data.
        """
