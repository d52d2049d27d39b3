"""Turning a turn and its context into model messages. People's words stay text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import groupby

from hubbub.schemas import Context, Exchange, Mention, Message, ModelMessage, Quote, Segment, Text, Turn, Unknown

MAX_NAME = 40
MAX_CHATTER_TEXT = 300
MAX_QUOTE = 2000

_FENCE = re.compile(r"<(?=\s*+/?\s*+context\b)", re.IGNORECASE)
_NOT_IN_A_NAME = re.compile(r"[\s\[\]()<>{}:：（）【】\x00-\x1f\u200b-\u200f\u202a-\u202e\u2066-\u2069]+")


@dataclass(frozen=True)
class Prompt:
    """The parts of a request that are the same for each call of a turn."""

    system: str
    history: Sequence[Sequence[ModelMessage]]
    background: str
    """Fenced data, which goes before the turn's own text."""
    question: str


@cache
def template(name: str) -> str:
    return (files("hubbub.plugins.reasoning.brain") / "prompts" / f"{name}.md").read_text("utf-8").strip()


def build(
    instructions: Sequence[str], turn: Turn, context: Context, data: Mapping[str, str], has_tools: bool
) -> Prompt:
    bundle = turn.messages
    in_group = not bundle[0].chat.private
    quoted = "\n".join(s.text[:MAX_QUOTE] for message in bundle for s in message.segments if isinstance(s, Quote))
    sources = {**data, "recent chat": transcript(context.chatter), "quoted message": quoted.strip()}
    blocks = [fenced(source, text) for source, text in sources.items() if text]
    rules = [template("system")] * (in_group or has_tools or bool(data)) + [template("group")] * in_group
    merged = len({message.sender.id for message in bundle}) > 1
    question = "\n".join([*[template("merged")] * merged, *[template("optional")] * turn.optional, said(bundle)])
    history = [_exchange(past) for past in context.history]
    return Prompt("\n\n".join(filter(None, [*instructions, *rules])), history, "\n".join(blocks), question)


def _exchange(past: Exchange) -> list[ModelMessage]:
    """The roles alternate, as some chat templates demand."""
    runs = [list(run) for _, run in groupby(past.messages, key=lambda message: bool(message.agent))]
    reply = "\n".join([*map(_render, runs.pop() if runs[-1][0].agent else ()), past.reply])
    earlier = [
        ModelMessage(role="assistant", content="\n".join(map(_render, run)))
        if run[0].agent
        else ModelMessage(role="user", content=_recalled(run))
        for run in runs
    ]
    return [*earlier, ModelMessage(role="assistant", content=reply)]


def transcript(messages: Sequence[Message]) -> str:
    return "\n".join(_labelled(message, MAX_CHATTER_TEXT) for message in messages)


def fenced(source: str, text: str) -> str:
    return f'<context source="{source}">\n{_unfenced(text)}\n</context>'


def _unfenced(text: str) -> str:
    return _FENCE.sub("&lt;", text)


def said(bundle: Sequence[Message]) -> str:
    if bundle[0].chat.private:
        return "\n".join(_unfenced(_render(message)) for message in bundle)
    return "\n".join(_unfenced(_labelled(message)) for message in bundle)


def _recalled(bundle: Sequence[Message]) -> str:
    """In a group, whoever spoke earlier may have fewer rights than this turn's sender."""
    return said(bundle) if bundle[0].chat.private else fenced("earlier", said(bundle))


def _labelled(message: Message, limit: int | None = None) -> str:
    """Further lines are indented, so that none can pass for another person's message."""
    text = _render(message)
    if limit and len(text) > limit:
        text = f"{text[:limit]}…"
    who = _name(message.sender.name), "agent" if message.agent else f"id {_name(message.sender.id)}"
    return "[{} ({})]: ".format(*who) + "\n  ".join(text.splitlines())


def _name(text: str) -> str:
    return _NOT_IN_A_NAME.sub(" ", text[: 4 * MAX_NAME]).strip()[:MAX_NAME]


def _render(message: Message) -> str:
    return "".join(_describe(segment, message.bot_id) for segment in message.segments).strip() or "(empty message)"


def _describe(segment: Segment, bot_id: str) -> str:
    match segment:
        case Text():
            return segment.text
        case Mention():
            return "@you " if segment.user_id == bot_id else f"@{_name(segment.name or segment.user_id)} "
        case Quote():
            return "(in reply) "
        case Unknown():
            return f"({_name(segment.kind) or 'something'} that cannot be shown)"
        case _:
            return f"({' '.join(filter(None, [type(segment).__name__.lower(), _name(segment.name)]))})"
