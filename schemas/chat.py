"""Chats, senders and messages, as the plugins behind the inbox know them."""

from collections.abc import Sequence
from typing import Any, Literal

from hubbub.schemas.events import Value
from hubbub.schemas.scopes import Audience, Provenance, Scope
from hubbub.schemas.segments import Segment, plain_text

Origin = Literal["message", "schedule", "task", "proactive"]


class Chat(Value, frozen=True, kw_only=True):
    adapter: str
    id: str
    thread: str = ""
    private: bool = False
    aside: str = ""
    """Names work that runs beside the conversation, in a lane of its own. Its turn sees no history, asks no
    question and posts no reply: whoever submitted it passes on the outcome."""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.adapter, self.id, f"{self.thread}\n{self.aside}" if self.aside else self.thread

    @property
    def scope(self) -> Scope:
        """A thread shares its channel's scope."""
        return Scope("chat", f"{self.adapter}:{self.id}")


class Sender(Value, frozen=True, kw_only=True):
    id: str
    """The platform's authenticated id. Rights come from it, never from `name`."""
    name: str = ""
    roles: tuple[str, ...] = ()
    """The platform's own roles and groups."""
    is_bot: bool = False


class Past(Value, frozen=True, kw_only=True):
    """An exchange, as a client remembers it."""

    said: tuple[Segment, ...] = ()
    reply: str = ""


class ApiCall(Value, frozen=True, kw_only=True):
    """How a program asks, in a private chat. The reply policy's rate limit and loop guard do not hold for it."""

    history: tuple[Past, ...] = ()
    """Oldest first. It becomes the history of a thread that has none."""
    instructions: str = ""
    """The client's own, for this message. They follow the agent's."""
    streams: bool = False
    """Whether it wants drafts."""
    output_schema: dict[str, Any] | None = None
    """A JSON Schema that the answer must fit."""
    outage_seconds: float | None = None
    """How long it waits for a model that is down. If set, it gets no notice of the failure."""


class Message(Value, frozen=True, kw_only=True):
    id: str
    chat: Chat
    sender: Sender
    segments: tuple[Segment, ...] = ()
    kind: str = "message"
    """Or `edit` or `recall`. Any other kind is recorded, and starts no turn."""
    target_id: str = ""
    """The message that an edit or a recall applies to."""
    bot_id: str = ""
    """The platform's id for our own account."""
    bot_name: str = ""
    """That account's name in this chat."""
    chat_title: str = ""
    time: float = 0.0
    """When it was sent, by the platform's clock."""
    received: float = 0.0
    """When the inbox took it, by ours."""
    position: int = 0
    """Its place in its chat. Places rise, with gaps."""
    origin: Origin = "message"
    standalone: bool = False
    """No fragment will follow, so it is a bundle by itself."""
    for_agent: str = ""
    """The id of the one agent that it is for, if its platform says so."""
    api_call: ApiCall | None = None
    unattended: bool = False
    """Nobody is there to answer a question or give an approval."""
    outage_seconds: float | None = None
    """In place of the model's own. The chat then gets no notice of a failure: that is the submitter's to give."""
    output_schema: dict[str, Any] | None = None
    """A JSON Schema that the answer must fit."""
    agent: str = ""
    """The agent that wrote it, if one of ours did."""
    addressees: tuple[str, ...] = ()
    """The ids of the senders whom that agent was answering."""
    notice: bool = False
    """That agent wrote it outside any turn, as in answer to a command."""
    asked_with: tuple[frozenset[str], ...] = ()
    """Of deferred work: the roles of each who asked for it, with each agent on its way. It has those they share."""

    @property
    def user(self) -> str:
        """The sender as `adapter:id`, the form used for owners, roles and scopes."""
        return f"{self.chat.adapter}:{self.sender.id}"

    @property
    def text(self) -> str:
        return plain_text(self.segments)

    @property
    def provenance(self) -> Provenance:
        return Provenance(Scope("user", self.user) if self.chat.private else self.chat.scope, (self.user,))

    def names_for(self, names: Sequence[str]) -> tuple[str, ...]:
        """What its sender may call an agent that has these names: our account's name is one more."""
        return (*names, self.bot_name) if self.bot_name else tuple(names)

    def audience(self, agent: str) -> Audience:
        """Who reads that agent's reply. A user's own scope is open only in a private chat."""
        return Audience(frozenset({self.provenance.scope, self.chat.scope, Scope("agent", agent)}))
