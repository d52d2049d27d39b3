"""Counting tokens without a tokenizer, and cutting text to a count."""

import math
import string
from bisect import bisect_right
from collections.abc import Callable, Iterable

from hubbub.schemas import Block, ModelMessage, ModelRequest, ToolSpec, Value, encode, escaped

MESSAGE_TOKENS = 5
TOOL_TOKENS = 12
MOST_CHARACTERS = 8  # in a token, at the lowest scale
_LEAST_TAIL = 12  # characters, so that a fence which ends a text is still closed


def _kind(byte: int) -> str:
    if byte >= 0x80:
        return "-" if byte < 0xC0 else "2" if byte < 0xE0 else "3" if byte < 0xF0 else "4"
    kinds = {"a": string.ascii_lowercase, "A": string.ascii_uppercase, "0": string.digits, " ": " "}
    return next((kind for kind, members in kinds.items() if chr(byte) in members), ".")


_KINDS = "".join(map(_kind, range(256))).encode()
# Tokens beyond a third for each byte. A change of kind within a word marks hashes, base64 and identifiers.
_NARROW = (b"0", 0.7), (b" 0", 0.7), (b".", 0.45), (b"A", 0.25), (b"aA", 1.0), (b"0a", 0.7), (b"0A", 0.7)
_WIDE = (b"2", 0.8), (b"3", 1.9), (b"4", 3.0)  # for each character of so many bytes


def weigh(text: str) -> tuple[float, float]:
    """The tokens of its ASCII and of the rest, on the high side. Tokenizers differ far more on the second."""
    kinds = text.encode(errors="replace").translate(_KINDS)
    plain, wide = len(kinds), 0.0
    if not text.isascii():
        for width, (kind, tokens) in enumerate(_WIDE, 2):
            count = kinds.count(kind)
            plain, wide = plain - count * width, wide + count * tokens
    return plain / 3 + sum([kinds.count(kind) * tokens for kind, tokens in _NARROW]), wide


def weigh_request(request: ModelRequest) -> tuple[float, float]:
    specs = [encode(request.tools).decode()] if request.tools else []
    narrow, wide = weigh("".join([*map(_written, request.messages), *specs]))
    return narrow + MESSAGE_TOKENS * len(request.messages) + TOOL_TOKENS * len(request.tools), wide


class Meter(Value, frozen=True):
    """One model's tokens, as multiples of what `weigh` gives."""

    narrow: float = 1.0
    wide: float = 1.0

    def scaled(self, narrow: float, wide: float = 0) -> int:
        return math.ceil(narrow * self.narrow + wide * self.wide)

    def text(self, text: str) -> int:
        return self.scaled(*weigh(text))

    def line(self, text: str) -> int:
        """Of a line within a fence."""
        return self.text(f"{escaped(text)}\n")

    def block(self, block: Block) -> int:
        return self.text(f"{block.fenced()}\n") if block.text else 0

    def messages(self, messages: Iterable[ModelMessage]) -> int:
        return sum(self.text(_written(message)) + self.scaled(MESSAGE_TOKENS) for message in messages)

    def tool(self, spec: ToolSpec) -> int:
        return self.text(encode([spec]).decode()) + self.scaled(TOOL_TOKENS)

    def request(self, request: ModelRequest) -> int:
        return self.scaled(*weigh_request(request))


def _written(message: ModelMessage) -> str:
    if not message.tool_calls and not message.provider_fields:
        return message.content
    calls = [
        f'<tool_call>{{"name": "{call.name}", "arguments": {call.arguments}}}</tool_call>'
        for call in message.tool_calls
    ]
    fields = [
        fields for fields in (message.provider_fields, *(c.provider_fields for c in message.tool_calls)) if fields
    ]
    return "".join([message.content, *calls, *(encode(each).decode() for each in fields)])


def left_out(start: int, count: int) -> str:
    return f"[{count} characters left out]"


def cut(text: str, tokens: int, cost: Callable[[str], int], note: Callable[[int, int], str] = left_out) -> str:
    """A text's start and end around a note on what is missing; or less, down to nothing, if that costs too much."""
    if len(text) <= (tokens + 1) * MOST_CHARACTERS and cost(text) <= tokens:
        return text
    keep = min(len(text) - 1, tokens * MOST_CHARACTERS)
    while keep >= 2 * _LEAST_TAIL:
        tail = max(keep // 4, _LEAST_TAIL)
        shorter = f"{text[: keep - tail]}\n{note(keep - tail, len(text) - keep)}\n{text[-tail:]}"
        if (spent := cost(shorter)) <= tokens:
            return shorter
        keep = min(keep - 1, keep * tokens // spent)
    return alone if cost(alone := note(0, len(text))) <= tokens else ""


def opening(text: str, tokens: int, cost: Callable[[str], int]) -> str:
    """As much of a text's start as costs no more than `tokens`."""
    text = text[: max(tokens, 0) * MOST_CHARACTERS]
    return text[: bisect_right(range(1, len(text) + 1), tokens, key=lambda end: cost(text[:end]))]


def level(costs: Iterable[int], tokens: int) -> int:
    """The highest cap on each of several costs with which they total `tokens` at most. Small ones stay whole."""
    ordered = sorted(costs)
    for index, cost in enumerate(ordered):
        if cost > (each := tokens // (len(ordered) - index)):
            return each
        tokens -= cost
    return max(ordered, default=0)
