"""Language models, in our own types. A plugin converts to a provider's at the edge."""

from collections.abc import Awaitable, Callable
from typing import Any, ClassVar, Literal, Protocol, runtime_checkable

from hubbub.schemas.errors import HubbubError
from hubbub.schemas.events import Value


class ToolSpec(Value, frozen=True, kw_only=True):
    """What a model is told of a tool."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""


class ToolCall(Value, frozen=True, kw_only=True):
    id: str
    name: str
    arguments: str
    """As the model wrote them, which may not be JSON."""
    provider_fields: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it)


class Picture(Value, frozen=True, kw_only=True):
    """An image among the stored attachments."""

    TOKENS: ClassVar[int] = 1200
    """What to allow for one. Providers count a few hundred to about this many."""

    hash: str
    media_type: str
    data: bytes = b""
    """Filled in only for the model itself, after all middleware."""


class ModelMessage(Value, frozen=True, kw_only=True):
    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    provider_fields: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it)
    """Fields that only the provider knows. They go back to it unchanged, and are never shown."""
    images: tuple[Picture, ...] = ()
    """Of a user's message. Only a model whose profile has `vision` gets any."""


class Usage(Value, frozen=True, kw_only=True):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    """The part of `prompt_tokens` that came from the provider's cache."""
    cost: float = 0.0
    """In the operator's currency. A model leaves it out: the brain adds it from that model's `prices`."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            prompt_tokens=self.prompt_tokens + other.prompt_tokens,
            completion_tokens=self.completion_tokens + other.completion_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cost=self.cost + other.cost,
        )


Stage = Literal[
    "reply", "gate", "perceive", "assess", "plan", "execute", "reflect", "arguments", "summary", "extraction", "vision"
]


class ModelRequest(Value, frozen=True, kw_only=True):
    messages: tuple[ModelMessage, ...]
    tools: tuple[ToolSpec, ...] = ()
    unlisted_tools: tuple[ToolSpec, ...] = ()
    """The model is not told of these, but may call them."""
    wanted_tools: tuple[str, ...] | None = None
    """Those of `tools` that this request may need, if that is known. A model that tools distract is shown no others."""
    output_schema: dict[str, Any] | None = None
    """A JSON Schema that the answer's content must fit."""
    stage: str = "reply"
    """What the call is for: a `Stage`, or a plugin's own word."""
    max_tokens: int | None = None
    """A limit below the model's own."""
    temperature: float | None = None
    """In place of the model's own."""


class ModelResponse(Value, frozen=True, kw_only=True):
    message: ModelMessage
    """Its content is raw, and may be empty or hold reasoning markup."""
    truncated: bool = False
    """The model was cut off, so its last tool call, if any, is incomplete."""
    usage: Usage = Usage()
    model: str = ""


class Prices(Value, frozen=True, kw_only=True):
    """For a million tokens, in the operator's currency."""

    input: float = 0.0
    cached: float = 0.0
    output: float = 0.0

    def of(self, usage: Usage) -> float:
        cached = min(usage.cached_tokens, usage.prompt_tokens)
        fresh = usage.prompt_tokens - cached
        return (fresh * self.input + cached * self.cached + usage.completion_tokens * self.output) / 1e6


class ModelProfile(Value, frozen=True, kw_only=True):
    """What the brain must know of a model."""

    context_tokens: int
    answer_tokens: int
    """How much of the window to keep free for the answer."""
    tools: bool = True
    """Whether to offer it tools."""
    outage_seconds: float = 600.0
    """How long a turn waits for it to come back."""
    times_out: bool = False
    """It gives up on a silent call by itself, so the brain's heartbeat leaves it alone."""
    name: str = ""
    """Of its plugin instance."""
    model: str = ""
    """The provider's name for it, if that is known."""
    tool_calling: Literal["auto", "native", "text", "json"] = "native"
    prices: Prices = Prices()
    vision: bool = False
    """Whether it takes images."""


class ModelError(HubbubError):
    """A call failed, and waiting will not help. The text is for the operator, never for a chat."""


class ModelUnavailable(ModelError):
    """The model is down or busy, and may come back."""

    def __init__(self, reason: str, retry_after: float = 0.0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class RequestTooLong(ModelError):
    """The request does not fit the model's window."""


class ToolsRefused(ModelError):
    """The server takes no `tools`."""


class MalformedOutput(ModelError):
    """No answer fitted the request's `output_schema`."""

    def __init__(self, reason: str, text: str = "") -> None:
        super().__init__(reason)
        self.text = text
        """The last answer, cleaned."""


class Model(Protocol):
    @property
    def profile(self) -> ModelProfile: ...

    async def complete(self, request: ModelRequest, on_text: Callable[[str], None] | None = None) -> ModelResponse:
        """Make one call. `on_text` gets each new piece of the content, and none twice; an empty one is a sign of life.

        It enforces `output_schema` if it can, and leaves `unlisted_tools` alone.
        """


@runtime_checkable
class SelfNaming(Protocol):
    """A `Model` that was given no name, and can ask its server."""

    async def find_name(self) -> None:
        """Put the name into `profile`, if it can be had. Its quirks go by that."""


OnDraft = Callable[[str, bool], None]
"""Takes the answer so far, free of markup, and whether it may yet prove to be reasoning."""


class ToolProtocol(Protocol):
    async def complete(self, model: Model, request: ModelRequest, on_draft: OnDraft | None = None) -> ModelResponse:
        """Call a model as often as it takes to get clean content and valid calls, however it writes them."""


class Router(Protocol):
    def profile(self, stage: str) -> ModelProfile:
        """What a request of this stage must fit."""

    async def route(self, stage: str, call: Callable[[Model], Awaitable[ModelResponse]]) -> ModelResponse:
        """Try the stage's models until one answers."""
