"""Tools, and the sandbox that each call must pass."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from hubbub.schemas.chat import Chat, Message
from hubbub.schemas.errors import HubbubError
from hubbub.schemas.events import Value
from hubbub.schemas.model import ToolCall, ToolSpec
from hubbub.schemas.phrases import Phrase
from hubbub.schemas.turn import Turn


class ToolError(HubbubError):
    """A tool's answer that it cannot do this. The model gets the text; it is not retried, and trips no breaker."""


@dataclass(frozen=True, kw_only=True)
class Errand:
    """Work that people ask a tool for in plain words, and that a model may only say it has done.

    If the model makes no call, the brain makes it. If none succeeds, the reply is not let say otherwise.
    """

    asked: Callable[[str], bool]
    """Whether a person's text asks for it."""
    arguments: Callable[[str], Mapping[str, Any] | None]
    """As read from such a text. With None, a model that claims the work is asked to write them."""
    claim: str
    """A regular expression for a sentence that says that it is done."""
    subject: str
    """One for any sentence about it."""
    done: Callable[[Mapping[str, Any]], Phrase]
    """What to say of a call with these arguments, where the reply does not."""
    undone: Phrase
    also: tuple[str, ...] = ()
    """Other tools after which such a claim is true."""


@dataclass(frozen=True, kw_only=True)
class Tool:
    """`hubbub.kernel.tool` makes one from a function."""

    spec: ToolSpec
    validate: Callable[[Mapping[str, Any]], dict[str, Any]]
    """The arguments as JSON values, coerced and with defaults; or a `ValueError` that the model can act on."""
    run: Callable[[Mapping[str, Any], Turn], Awaitable[object]]
    action: str | None = None
    """Its category for the sandbox, such as `fs_read`."""
    targets: tuple[str, ...] = ()
    """The arguments that name what it acts on."""
    resolve: Callable[[Mapping[str, Any], Turn], Awaitable[Sequence[str]]] | None = None
    """In place of `targets`: what a call really acts on, in the form that rules are written for."""
    permission: Literal["allow", "ask", "deny"] | None = None
    """In place of the sandbox's `default`. It is the operator's setting, never the tool's own wish."""
    listed: bool = True
    """If not, the model hears of it only by its `cue`, when a prompt or a result names it, or by a search."""
    cue: str = ""
    """A regular expression. A turn whose own text matches it is told of the tool, listed or not."""
    errand: Errand | None = None
    plugin: str = ""
    """The instance that declares it. Of many tools, each plugin's first is listed before any one's second."""
    offered_in: Callable[[Chat], bool] | None = None
    """If set, it is offered only in the chats for which this holds. Elsewhere the tool must refuse by itself."""
    timeout_seconds: float = 60.0
    idempotent: bool = False
    """It may run again when a crash left its outcome unknown."""
    read_only: bool = False
    """It changes nothing, so it is idempotent too, and its turn may still start again."""


@dataclass(frozen=True, kw_only=True)
class ToolRequest:
    turn: Turn
    tool: Tool
    arguments: Mapping[str, Any]


class ToolResult(Value, frozen=True, kw_only=True, omit_defaults=False):
    content: str
    status: Literal["ok", "error", "denied", "unknown"] = "ok"


class Sandbox(Protocol):
    """With no sandbox, no tool runs."""

    def offered(self, tools: Sequence[Tool], messages: Sequence[Message]) -> Sequence[Tool]:
        """Those of which some call could be allowed in a turn for these messages."""

    async def permission(self, request: ToolRequest) -> Literal["allow", "ask", "deny"]:
        """What the rules say of a call. It asks nobody, and records nothing."""

    async def authorize(self, request: ToolRequest) -> None:
        """Return to allow, raise `Denied` to refuse, or suspend the turn to ask."""


class Approver(Protocol):
    """Where an agent has one, the sandbox asks it in place of people in a chat."""

    async def approve(self, request: ToolRequest, targets: Sequence[str]) -> bool:
        """`targets` are what the call really acts on, unless its arguments show that. `Denied` gives a reason."""


class ToolSource(Protocol):
    """Tools that come and go while the agent runs."""

    async def tools(self) -> Sequence[Tool]:
        """Those that it has now. It is asked for each turn, so it answers from memory."""


class Toolbox(Protocol):
    """An agent's tools, behind its middleware and its sandbox."""

    async def offered(self, messages: Sequence[Message]) -> Sequence[Tool]: ...

    async def use(self, turn: Turn, calls: Sequence[ToolCall]) -> Sequence[ToolResult]:
        """Run calls as steps, the independent ones side by side. The results are in the order of the calls."""
