"""A completion as an HTTP response, whole or as a stream of events."""

from dataclasses import dataclass

import msgspec
import trio
from starlette.types import Receive, Scope, Send

from hubbub.plugins.adapters.http.completions import Completing, Result
from hubbub.plugins.adapters.http.shapes import (
    Answer,
    Choice,
    ChunkChoice,
    Completion,
    CompletionChunk,
    CompletionRequest,
    Delta,
    Tokens,
)
from hubbub.plugins.common.wire import Refusal, as_json, unless_hung_up

KEEP_ALIVE_SECONDS = 10
STREAM_HEADERS = {"content-type": "text/event-stream", "cache-control": "no-cache", "x-accel-buffering": "no"}


@dataclass
class Answering:
    """A stream begins with its first text, so that an early failure still gets its HTTP status."""

    completing: Completing
    request: CompletionRequest
    conversation: str
    created: int

    def __post_init__(self) -> None:
        self._headers = {"x-conversation": self.conversation, "x-request-id": self.completing.id}
        self._writing = trio.Lock()
        self._begun = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._send = send
        if not (ending := await unless_hung_up(receive, self._run)):
            await self.completing.abandon()
        elif isinstance(ending, Refusal) and not self._begun:
            await ending.response()(scope, receive, send)
        elif isinstance(ending, Result) and not self.request.stream:
            await as_json(self._whole(ending), headers=self._headers)(scope, receive, send)
        else:
            await self._write(_event(ending.body) if isinstance(ending, Refusal) else self._last_events(ending))
            await send({"type": "http.response.body"})

    async def _run(self) -> Result | Refusal:
        ending: Result | Refusal
        async with trio.open_nursery() as nursery:
            if self.request.stream:
                nursery.start_soon(self._keep_alive)
            try:
                ending = await self.completing.run(self._show)
            except Refusal as refusal:
                ending = refusal
            async with self._writing:
                nursery.cancel_scope.cancel()
        return ending

    async def _keep_alive(self) -> None:
        while True:
            await trio.sleep(KEEP_ALIVE_SECONDS)
            await self._write(b": working\n\n")

    async def _show(self, text: str) -> None:
        if text and self.request.stream:
            await self._write(self._chunk([ChunkChoice(Delta(content=text))]))

    async def _write(self, data: bytes) -> None:
        async with self._writing:
            if not self._begun:
                self._begun = True
                headers = [(name.encode(), value.encode()) for name, value in (STREAM_HEADERS | self._headers).items()]
                await self._send({"type": "http.response.start", "status": 200, "headers": headers})
                data = self._chunk([ChunkChoice(Delta(role="assistant", content=""))]) + data
            await self._send({"type": "http.response.body", "body": data, "more_body": True})

    def _last_events(self, result: Result) -> bytes:
        counts = self.request.stream_options and self.request.stream_options.include_usage
        usage = self._chunk([], Tokens.of(result.usage)) if counts else b""
        return self._chunk([ChunkChoice(Delta(), result.finish_reason)]) + usage + b"data: [DONE]\n\n"

    def _chunk(self, choices: list[ChunkChoice], usage: Tokens | None = None) -> bytes:
        name, model = self.completing.id, self.request.model
        return _event(CompletionChunk(id=name, created=self.created, model=model, choices=choices, usage=usage))

    def _whole(self, result: Result) -> Completion:
        return Completion(
            id=self.completing.id,
            created=self.created,
            model=self.request.model,
            choices=[Choice(Answer(result.text), result.finish_reason)],
            usage=Tokens.of(result.usage),
        )


def _event(value: object) -> bytes:
    """Some clients break lines wherever Python's `splitlines` does."""
    data = msgspec.json.encode(value)
    for sign in "\x85\u2028\u2029":
        data = data.replace(sign.encode(), b"\\u%04x" % ord(sign))
    return b"data: " + data + b"\n\n"
