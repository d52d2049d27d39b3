"""The named places that middleware can wrap, each with its request and its result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from hubbub.schemas.adapter import Receipt
from hubbub.schemas.chat import Message
from hubbub.schemas.conversation import Part
from hubbub.schemas.model import ModelProfile, ModelRequest, ModelResponse
from hubbub.schemas.tools import ToolRequest, ToolResult
from hubbub.schemas.turn import Outcome, Turn

Q = TypeVar("Q")
R = TypeVar("R")


@dataclass(frozen=True)
class Seam(Generic[Q, R]):
    name: str


@dataclass(frozen=True, kw_only=True)
class ModelCall:
    """One request as a model gets it. A repair or a fallback is another."""

    turn: Turn | None
    """None for a call outside any turn, such as the gate's."""
    request: ModelRequest
    messages: Sequence[Message] = ()
    """What caused it."""
    model: ModelProfile


MESSAGE: Seam[Message, Message] = Seam("message")
TURN: Seam[Turn, Outcome] = Seam("turn")
MODEL_CALL: Seam[ModelCall, ModelResponse] = Seam("model_call")
TOOL_CALL: Seam[ToolRequest, ToolResult] = Seam("tool_call")
SEND: Seam[Part, Receipt] = Seam("send")
