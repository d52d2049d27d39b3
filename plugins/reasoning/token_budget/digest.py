"""Exchanges as lines of text, and a summary of them that needs no model."""

from collections.abc import Sequence

from hubbub.plugins.reasoning.token_budget.meter import Meter, opening
from hubbub.schemas import Exchange, Message

LINE_TOKENS = 80
LEAST_LINE_TOKENS = 30
MAX_NAME = 40
GAP = "(…)"


def line(past: Exchange, tokens: int, meter: Meter) -> str:
    """One line, so that nobody's words can pass for another's. People get two thirds, since they bring the facts."""
    spoken = (f"{_who(message)}: {_quoted(message.text)}" for message in past.messages if message.origin != "proactive")
    people = " ".join(spoken) or "(unasked)"
    reply = f"you: {_quoted(past.reply)}"
    if meter.text(whole := f"{people} {reply}") <= tokens:
        return whole
    said = _clipped(people, max(tokens * 2 // 3, tokens - meter.text(reply) - 2), meter)
    return f"{said} {_clipped(reply, tokens - meter.text(said) - 2, meter)}".strip()


def digest(summary: str, exchanges: Sequence[Exchange], tokens: int, meter: Meter) -> str:
    """The summary so far, and then how each exchange began. The summary gives up half of the room at most."""
    free = max(tokens - meter.line(summary), tokens // 2) if summary else tokens
    each = min(max(free // max(len(exchanges), 1) - 2, LEAST_LINE_TOKENS), LINE_TOKENS)
    lines = _ends([line(past, each, meter) for past in exchanges], free, meter)
    earlier = _ends(summary.splitlines(), tokens - sum(map(meter.line, lines)), meter)
    return "\n".join([*earlier, *lines])


def _ends(lines: Sequence[str], tokens: int, meter: Meter) -> list[str]:
    """The middle goes: a conversation's first lines tend to say who is who, and its last what is going on."""
    kept, costs = list(lines), [meter.line(text) for text in lines]
    if sum(costs) <= tokens:
        return kept
    tokens -= meter.line(GAP)
    while len(kept) > 1 and sum(costs) > tokens:
        del costs[len(kept) // 3], kept[len(kept) // 3]
    if sum(costs) > tokens:
        return list(filter(None, [_clipped("".join(kept), tokens, meter)]))
    gap = (len(kept) + 1) // 3
    return [*kept[:gap], GAP, *kept[gap:]]


def _who(message: Message) -> str:
    if message.agent:
        return "you"
    if message.chat.private:
        return "user"
    name = "".join(c for c in message.sender.name[:MAX_NAME] if c.isalnum() or c == " ")
    return f"{name} (id {message.sender.id[:MAX_NAME]})"


def _quoted(text: str) -> str:
    return '"{}"'.format(" ".join(text.split()).replace('"', "'"))


def _clipped(text: str, tokens: int, meter: Meter) -> str:
    if meter.text(text) <= tokens:
        return text
    start = opening(text, tokens - 2, meter.text)
    return start and f"{start}…"
