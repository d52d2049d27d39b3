"""One's own model: a `Model`, or as little as a function from a request to text."""

import inspect
import json
from collections.abc import Callable
from typing import Any

import trio
from msgspec.structs import replace

from hubbub.contrib.library.arguments import takes
from hubbub.contrib.library.loops import Channel, Home
from hubbub.schemas import InputError, ModelError, ModelMessage, ModelProfile, ModelRequest, ModelResponse, ToolCall

_ASSUMED = ModelProfile(context_tokens=32_768, answer_tokens=4096)


class OwnModel:
    def __init__(self, given: Any, home: Callable[[], Home]) -> None:
        self._complete, self._home = getattr(given, "complete", given), home
        if not callable(self._complete):
            forms = 'an object with `complete`, a function, or a table such as {"use": "openai", "model": "qwen3"}'
            raise InputError(f"model: {given!r} should be {forms}.")
        profile = getattr(given, "profile", _ASSUMED)
        if not isinstance(profile, ModelProfile):
            raise InputError(f"model: its `profile` should be a ModelProfile, not {profile!r}.")
        self.profile = replace(profile, name=profile.name or "model")
        self._streams = "on_text" in inspect.signature(self._complete).parameters
        if not takes(self._complete, None, **({"on_text": None} if self._streams else {})):
            slip = "is a class. Pass an object of it" if inspect.isclass(given) else "should take a ModelRequest"
            raise InputError(f"model: {given!r} {slip}.")

    async def complete(self, request: ModelRequest, on_text: Callable[[str], None] | None = None) -> ModelResponse:
        pieces, answers = Channel[str | None](), []

        def put(piece: str | None) -> None:
            if piece:  # providers send deltas with no content, and here None marks the end
                pieces.put(piece)

        async def ask() -> None:
            extra = {"on_text": put} if self._streams else {}
            answers.append(await self._home().call(self._complete, request, **extra))
            pieces.put(None)

        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(ask)
                while (piece := await pieces.receive()) is not None:
                    if on_text:
                        on_text(piece)
        except ExceptionGroup as group:
            raise group.exceptions[0] from group.exceptions[0].__cause__
        return _response(answers[0])


def _response(answer: object) -> ModelResponse:
    if isinstance(answer, ModelResponse):
        return answer
    parts = answer if isinstance(answer, list | tuple) else [answer]
    if not all(isinstance(part, str | ToolCall) for part in parts):
        raise ModelError(f"the model returned {type(answer).__name__}, and no text, ToolCall or ModelResponse")
    text = "".join(part for part in parts if isinstance(part, str))
    calls = tuple(_written(part) for part in parts if isinstance(part, ToolCall))
    return ModelResponse(message=ModelMessage(role="assistant", content=text, tool_calls=calls))


def _written(call: ToolCall) -> ToolCall:
    """Many providers' clients give the arguments as a dict."""
    arguments: object = call.arguments
    return call if isinstance(arguments, str) else replace(call, arguments=json.dumps(arguments, ensure_ascii=False))
