"""The `scripted` plugin: a model that follows a script, for tests alone."""

import inspect
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import trio
from msgspec.structs import replace
from pydantic import Field

from hubbub.kernel import Instance, Manifest, Settings, hookimpl
from hubbub.schemas import (
    Model,
    ModelMessage,
    ModelProfile,
    ModelRequest,
    ModelResponse,
    ToolCall,
    Usage,
    encode,
    new_id,
)


def call(name: str, /, **arguments: object) -> ToolCall:
    """A script step that calls a tool."""
    return ToolCall(id=f"call_{new_id()}", name=name, arguments=encode(arguments).decode())


def _echo(request: ModelRequest) -> str:
    return f"echo: {request.messages[-1].content.removesuffix('</context>').splitlines()[-1]}"


class ScriptedModel:
    """Takes one step for each request, and with none left, answers `echo: ` and the last line that it was sent.

    A step is text; a `call`; a `ModelResponse`; an exception to raise; a list of pieces of text, calls,
    exceptions and seconds to pause between them; or a function, sync or async, from the request to any of these.
    Requests outside a turn, an `Advisor`'s, a summary or an extraction, go to `asides`, and all take the step `advice`.
    """

    def __init__(self) -> None:
        self.profile = ModelProfile(context_tokens=32_768, answer_tokens=4096, name="model", model="scripted")
        self.requests: list[ModelRequest] = []
        self.otherwise: object = _echo
        self.asides: list[ModelRequest] = []
        self.advice: object = ""
        self._steps: deque[object] = deque()

    def script(self, *steps: object) -> None:
        self._steps += steps

    async def complete(self, request: ModelRequest, on_text: Callable[[str], None] | None = None) -> ModelResponse:
        if request.stage in ("gate", "summary", "extraction", "vision"):
            self.asides.append(request)
            step = self.advice
        else:
            self.requests.append(request)
            step = self._steps.popleft() if self._steps else self.otherwise
        await trio.lowlevel.checkpoint()
        while callable(step) or inspect.isawaitable(step):
            step = step(request) if callable(step) else await step
        if isinstance(step, Exception):
            raise step
        if isinstance(step, ModelResponse):
            return step
        pieces = step if isinstance(step, list) else [step]
        for piece in pieces:
            if isinstance(piece, int | float):
                await trio.sleep(piece)
            elif isinstance(piece, Exception):
                raise piece
            elif isinstance(piece, str) and on_text:
                on_text(piece)
        text = "".join(piece for piece in pieces if isinstance(piece, str))
        calls = tuple(piece for piece in pieces if isinstance(piece, ToolCall))
        words = sum(len(message.content.split()) for message in request.messages)
        return ModelResponse(
            message=ModelMessage(role="assistant", content=text, tool_calls=calls),
            usage=Usage(prompt_tokens=words, completion_tokens=len(text.split())),
            model="scripted",
        )


class CallStep(Settings):
    tool: str
    arguments: dict[str, Any] = Field(default_factory=dict)


class Config(Settings):
    steps: tuple[str | CallStep, ...] = ()


@asynccontextmanager
async def open_model(config: Config, instance: Instance) -> AsyncIterator[Model]:
    model = ScriptedModel()
    model.profile = replace(model.profile, name=instance.name)
    model.script(*(step if isinstance(step, str) else call(step.tool, **step.arguments) for step in config.steps))
    yield model


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config)


@hookimpl
def services() -> list[object]:
    return [open_model]
