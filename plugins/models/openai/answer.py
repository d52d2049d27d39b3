"""One answer from the bytes of a response: an event stream, or plain JSON. No I/O."""

import json
from collections.abc import Callable, Collection
from typing import Any

import msgspec

from hubbub.plugins.models.common import mended
from hubbub.plugins.models.openai.calls import Calls
from hubbub.plugins.models.openai.failures import Refusal
from hubbub.plugins.models.openai.fields import ProviderFields
from hubbub.schemas import ModelMessage, ModelResponse, Usage, well_formed

_KNOWN = frozenset({"role", "content", "refusal", "tool_calls", "tool_call_id", "index"})
_CUT_OFF = ("length", "max_tokens", "model_length", "content_filter")
_FAILED = ("error", "abort", "network_error", "insufficient_system_resource")
_PADDING = b"\xef\xbb\xbf \t\r\n"


class BrokenAnswer(Exception):
    """The answer stopped short or was garbled. Another try may do better."""


class NotAnAnswer(Exception):
    """The response is something else, such as a web page. Its argument is the start of it."""


class Answer:
    """`feed` and `end` raise `Refusal` for an error that the server reports, or one of the two above."""

    def __init__(self, tools: Collection[str] = (), on_text: Callable[[str], None] | None = None) -> None:
        self.progress = 0
        """Grows with each chunk that adds to the answer, and not with keep-alives."""
        self.finished = False
        self.shown = False
        """Whether `on_text` has had anything."""
        self._on_text = on_text
        self._buffer, self._data, self._start = bytearray(), b"", b""
        self._recognised = self._done = False
        self._text: list[str] = []
        self._half = ""
        self._calls, self._extra = Calls(tools), ProviderFields()
        self._reason, self._model, self._usage = "", "", Usage()

    @property
    def started(self) -> bool:
        return bool(self._start)

    def signal_life(self) -> None:
        """Reasoning and tool arguments are progress too, though nobody sees them."""
        if self._on_text:
            self._on_text("")

    def feed(self, data: bytes) -> None:
        if not self._start:
            data = data.lstrip(_PADDING)
        self._start += data[: 1024 - len(self._start)]
        self._buffer += data
        if not self._start.startswith(b"{") and (b"\n" in data or b"\r" in data):
            cut = max(self._buffer.rfind(b"\n"), self._buffer.rfind(b"\r")) + 1
            lines = bytes(self._buffer[:cut]).splitlines()
            del self._buffer[:cut]
            for line in lines:
                if line:
                    self._line(line)

    def end(self) -> ModelResponse:
        if self._start.startswith(b"{"):
            if (body := _parse(bytes(self._buffer))) is None:
                raise BrokenAnswer("the answer is not whole JSON")
            self._chunk(body)
            self._recognised = self.finished = "choices" in body
        elif self._buffer:
            self._line(bytes(self._buffer))
        if self._start and not self._recognised:
            raise NotAnAnswer(self._start.decode(errors="replace"))
        if not self.finished:
            raise BrokenAnswer("the answer broke off")
        if self._half:
            self._show("\ufffd")
        message = ModelMessage(
            role="assistant",
            content="".join(self._text),
            tool_calls=self._calls.result(),
            provider_fields=mended(self._extra.result()),
        )
        return ModelResponse(message=message, truncated=self._reason in _CUT_OFF, usage=self._usage, model=self._model)

    def _line(self, line: bytes) -> None:
        name, _, value = line.partition(b":")
        self._recognised = self._recognised or name in (b"data", b"event", b"id", b"retry", b"")
        if self._done or name not in (b"data", b"error"):
            return
        value = value.strip()
        if name == b"error":
            raise Refusal.from_object(_parse(value) or value.decode(errors="replace"))
        if self._data or value.startswith(b"{"):
            # An event may span lines, and some servers leave no blank line between events.
            if (chunk := _parse(self._data + value) if value.endswith(b"}") else None) is not None:
                self._data = b""
                self._chunk(chunk)
            elif value == b"[DONE]" or self._data.count(b"\n") > 256:
                raise BrokenAnswer("a chunk of the answer is not JSON")
            else:
                self._data += value + b"\n"
        elif value == b"[DONE]":
            self._done = self.finished = True
            self.progress += 1

    def _chunk(self, chunk: dict[str, Any]) -> None:
        if chunk.get("error") or ("choices" not in chunk and "error" in (chunk.get("object"), chunk.get("type"))):
            raise Refusal.from_object(chunk)
        if not self._model and isinstance(model := chunk.get("model"), str):
            self._model = well_formed(model)
        choice = next((choice for choice in _objects(chunk.get("choices")) if not choice.get("index")), {})
        if isinstance(usage := chunk.get("usage") or choice.get("usage"), dict):
            self._usage = _read_usage(usage, self._usage)
        if choice.get("error"):
            raise Refusal.from_object(choice)
        if isinstance(delta := choice.get("delta"), dict):
            self._delta(delta, whole=False)
        elif isinstance(message := choice.get("message"), dict) and not self.progress:
            self._delta(message, whole=True)
        if (reason := choice.get("finish_reason")) and not self._reason:
            self._reason, self.finished = str(reason).lower(), True
            self.progress += 1
            if self._reason in _FAILED:
                raise BrokenAnswer(f"the server gave up on the answer: {self._reason}")

    def _delta(self, delta: dict[str, Any], whole: bool) -> None:
        self.progress += self._extra.add(delta, _KNOWN)
        if text := _text_of(delta.get("content")) or _text_of(delta.get("refusal")):
            self.progress += 1
            text, self._half = self._half + text, ""
            if "\ud800" <= text[-1] <= "\udbff":  # its other half may come next
                text, self._half = text[:-1], text[-1]
            self._show(well_formed(text))
        try:
            for call in _objects(delta.get("tool_calls")):
                self.progress += self._calls.add(call, whole=whole)
        except ValueError as error:
            raise BrokenAnswer(f"the answer has {error}") from None

    def _show(self, text: str) -> None:
        self._text.append(text)
        if text and self._on_text:
            self.shown = True
            self._on_text(text)


def _parse(data: bytes) -> dict[str, Any] | None:
    try:
        try:
            value = msgspec.json.decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError):  # it refuses lone surrogates, NaN and raw control characters
            value = json.loads(data.decode(errors="replace"), strict=False)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def _text_of(content: object) -> str:
    if isinstance(content, dict):
        kind = content.get("type", "text")
        return _text_of(content.get("text") or content.get("refusal")) if kind in ("text", "refusal") else ""
    if isinstance(content, list):
        return "".join(map(_text_of, content))
    return content if isinstance(content, str) else ""


def _read_usage(usage: dict[str, Any], earlier: Usage) -> Usage:
    def count(value: object) -> int:
        return int(value) if isinstance(value, int | float) and 0 < value < 2**40 else 0

    details = next(iter(_objects(usage.get("prompt_tokens_details"))), {})
    cached = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens")
    return Usage(
        prompt_tokens=count(usage.get("prompt_tokens")) or earlier.prompt_tokens,
        completion_tokens=count(usage.get("completion_tokens")) or earlier.completion_tokens,
        cached_tokens=count(cached) or earlier.cached_tokens,
    )
