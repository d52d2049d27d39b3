"""Fitting a request into the model's window."""

from collections.abc import Sequence

from msgspec.structs import replace

from hubbub.plugins.reasoning.brain.prompt import Prompt
from hubbub.schemas import ModelMessage, ModelRequest, ToolSpec, encode

MESSAGE_TOKENS = 6
LEAST_TOKENS = 40  # of a text that has been cut

Round = Sequence[ModelMessage]  # an assistant's tool calls, and their results


def estimate(text: str) -> int:
    """Tokens, on the high side: three bytes each, which is also one for each Chinese character."""
    return (len(text) if text.isascii() else len(text.encode())) // 3 + 1


def size(request: ModelRequest) -> int:
    return _cost(request.messages) + tools_cost(request.tools)


def cut(text: str, tokens: int) -> str:
    """Keep a long text's start and end, and say how much is missing."""
    if estimate(text) <= tokens:
        return text
    data, keep = text.encode(), max(tokens * 3 - 48, 0)
    head, tail = data[: keep - keep // 4], data[len(data) - keep // 4 :]
    kept = head.decode(errors="ignore"), tail.decode(errors="ignore")
    return f"{kept[0]}\n[{len(text) - sum(map(len, kept))} characters left out]\n{kept[1]}"


def fit(prompt: Prompt, rounds: Sequence[Round], tools: Sequence[ToolSpec], budget: int) -> ModelRequest:
    """What goes first: old exchanges, then the background, then long results, old rounds and the question's middle.

    Exchanges and rounds go whole, so no request starts with the assistant or holds a call without its result.
    """
    room = budget - estimate(prompt.system) - tools_cost(tools) - 2 * MESSAGE_TOKENS
    rounds = _fit_rounds(rounds, room - min(estimate(prompt.question), room // 2))
    room -= sum(map(_cost, rounds))
    question = cut(prompt.question, max(room, LEAST_TOKENS))
    room -= estimate(question)
    if prompt.background and estimate(prompt.background) < room:
        question, room = f"{prompt.background}\n{question}", room - estimate(prompt.background) - 1
    history: list[ModelMessage] = []
    for exchange in reversed(prompt.history):
        if (room := room - _cost(exchange)) < 0:
            break
        history[:0] = exchange
    head = [ModelMessage(role="system", content=prompt.system)] if prompt.system else []
    tail = [message for messages in rounds for message in messages]
    return ModelRequest(
        messages=(*head, *history, ModelMessage(role="user", content=question), *tail), tools=tuple(tools)
    )


def _fit_rounds(rounds: Sequence[Round], room: int) -> Sequence[Round]:
    each = max(room // 2, LEAST_TOKENS)  # one result never crowds out the whole conversation
    while rounds:
        shortened = [[_shortened(message, each) for message in messages] for messages in rounds]
        if sum(map(_cost, shortened)) <= room or (each == LEAST_TOKENS and len(rounds) == 1):
            return shortened
        if each == LEAST_TOKENS:
            rounds = rounds[1:]
        each = max(each // 2, LEAST_TOKENS)
    return rounds


def _shortened(message: ModelMessage, tokens: int) -> ModelMessage:
    return replace(message, content=cut(message.content, tokens))


def _cost(messages: Sequence[ModelMessage]) -> int:
    extras = (len(encode((m.tool_calls, m.provider_fields))) // 3 for m in messages if m.tool_calls)
    return sum(estimate(message.content) + MESSAGE_TOKENS for message in messages) + sum(extras)


def tools_cost(tools: Sequence[ToolSpec]) -> int:
    return len(encode(tools)) // 3 + len(tools) * 2 * MESSAGE_TOKENS
