"""What the plugin and its worker tell each other, as one JSON value a line."""

from typing import Literal

from msgspec import Struct

from hubbub.schemas import ModelRequest, ModelResponse


class Setup(Struct, frozen=True, kw_only=True):
    """The first line to the worker: the settings, and where they came from."""

    table: str
    folder: str
    model: str
    quantisation: str
    context_tokens: int
    max_tokens: int
    temperature: float
    tools: bool
    timeout_seconds: float


class Job(Struct, frozen=True):
    """Each job cancels the one before it. One with no request does nothing else."""

    number: int
    request: ModelRequest | None = None


class Ready(Struct, frozen=True, tag=True):
    context_tokens: int


class Text(Struct, frozen=True, tag=True):
    job: int
    text: str


class Done(Struct, frozen=True, tag=True):
    job: int
    response: ModelResponse


class Failed(Struct, frozen=True, tag=True):
    job: int
    """0 for the start."""
    kind: Literal["input", "too_long", "other"]
    reason: str


Report = Ready | Text | Done | Failed
