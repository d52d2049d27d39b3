"""Watching the bot's model requests at the HTTP transport, so that it talks to the server's own URL."""

import json
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from unittest.mock import patch

import httpx2


@dataclass
class Call:
    request: bytes
    started: float = field(default_factory=time.monotonic)
    seconds: float | None = None
    """None while it is under way."""
    status: int = 0
    body: bytes = b""

    def answer(self):
        """The stream put together. Any other body is given as it came."""
        text = self.body.decode(errors="replace")
        chunks = []
        for line in text.split("\n"):
            with suppress(ValueError):
                chunks += [json.loads(line[5:])] if line.startswith("data:") else []
        if not chunks:
            return {"body": text}
        choices = [choice for chunk in chunks for choice in chunk.get("choices") or ()]
        deltas, calls = [choice.get("delta") or {} for choice in choices], {}
        for piece in (piece for delta in deltas for piece in delta.get("tool_calls") or ()):
            call = calls.setdefault(piece.get("index"), {"name": "", "arguments": ""})
            for key in call:
                call[key] += piece.get("function", {}).get(key) or ""
        return {
            "content": "".join(delta.get("content") or "" for delta in deltas),
            "tool_calls": list(calls.values()),
            "finish_reason": choices[-1].get("finish_reason") if choices else None,
            "usage": chunks[-1].get("usage"),
        }


class _Copied(httpx2.AsyncByteStream):
    def __init__(self, stream, call, ended):
        self._stream, self._call, self._ended = stream, call, ended

    async def __aiter__(self):
        async for piece in self._stream:
            self._call.body += piece
            yield piece

    async def aclose(self):
        self._ended(self._call)
        await self._stream.aclose()


class Meter:
    """Keeps the calls of the scene in play, and logs those of a whole run."""

    def __init__(self, log=None):
        self._log = log
        self._scene, self.calls = "", []

    @property
    def busy(self):
        return any(call.seconds is None for call in self.calls)

    @contextmanager
    def watching(self, scene):
        self._scene, self.calls = scene, []
        send = httpx2.AsyncHTTPTransport.handle_async_request

        async def watched(transport, request):
            request.headers["accept-encoding"] = "identity"
            self.calls.append(call := Call(await request.aread()))
            try:
                response = await send(transport, request)
            except BaseException as error:
                call.body = repr(error).encode()
                self._end(call)
                raise
            call.status = response.status_code
            response.stream = _Copied(response.stream, call, self._end)
            return response

        with patch.object(httpx2.AsyncHTTPTransport, "handle_async_request", watched):
            yield

    def counted(self):
        """All but those with no body, such as the listing of models."""
        return [call for call in self.calls if call.request]

    def _end(self, call):
        if call.seconds is not None:
            return
        call.seconds = time.monotonic() - call.started
        if self._log and call.request:
            entry = {"scene": self._scene, "bytes": len(call.request), "seconds": round(call.seconds, 1)}
            entry |= {"request": json.loads(call.request), "status": call.status, "answer": call.answer()}
            print(json.dumps(entry, ensure_ascii=False), file=self._log, flush=True)
