"""Language models, in our own types. A plugin converts to a provider's at the edge."""

from collections.abc import Callable
from typing import Any, Literal, Protocol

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


class ModelMessage(Value, frozen=True, kw_only=True):
    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    provider_fields: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it)
    """Fields that only the provider knows. They go back to it unchanged, and are never shown."""


class Usage(Value, frozen=True, kw_only=True):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    """The part of `prompt_tokens` that came from the provider's cache."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            prompt_tokens=self.prompt_tokens + other.prompt_tokens,
            completion_tokens=self.completion_tokens + other.completion_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
        )


class ModelRequest(Value, frozen=True, kw_only=True):
    messages: tuple[ModelMessage, ...]
    tools: tuple[ToolSpec, ...] = ()
    stage: str = "reply"
    """What the call is for, such as `gate`."""


class ModelResponse(Value, frozen=True, kw_only=True):
    message: ModelMessage
    """Its content is raw, and may be empty or hold reasoning markup."""
    truncated: bool = False
    """The model was cut off, so its last tool call, if any, is incomplete."""
    usage: Usage = Usage()
    model: str = ""


class ModelProfile(Value, frozen=True, kw_only=True):
    """What the brain must know of a model."""

    context_tokens: int
    answer_tokens: int
    """How much of the window to keep free for the answer."""
    tools: bool = True
    """Whether to offer it tools."""
    outage_seconds: float = 600.0
    """How long a turn waits for it to come back."""


class ModelError(HubbubError):
    """A call failed, and waiting will not help. The text is for the operator, never for a chat."""


class ModelUnavailable(ModelError):
    """The model is down or busy, and may come back."""

    def __init__(self, reason: str, retry_after: float = 0.0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class RequestTooLong(ModelError):
    """The request does not fit the model's window."""


class Model(Protocol):
    @property
    def profile(self) -> ModelProfile: ...

    async def complete(self, request: ModelRequest, on_text: Callable[[str], None] | None = None) -> ModelResponse:
        """Make one call. `on_text` gets each new piece of the content, and none twice."""
