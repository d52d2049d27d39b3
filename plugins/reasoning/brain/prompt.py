"""Turning a turn and its context into model messages. People's words stay text."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from itertools import groupby

from hubbub.schemas import (
    Block,
    Button,
    Context,
    Exchange,
    Impression,
    Mention,
    Message,
    ModelMessage,
    Prompt,
    Quote,
    Segment,
    Text,
    Turn,
    Unknown,
    escaped,
    safe_name,
)

MAX_CHATTER_TEXT = 300
MAX_QUOTE = 2000


@cache
def template(name: str) -> str:
    return (files("hubbub.plugins.reasoning.brain") / "prompts" / f"{name}.md").read_text("utf-8").strip()


def build(
    instructions: Sequence[str],
    notes: str,
    turn: Turn,
    context: Context,
    data: Mapping[str, str],
    seen: Impression,
    has_tools: bool,
) -> Prompt:
    bundle = turn.messages
    in_group, merged = not bundle[0].chat.private, len({message.sender.id for message in bundle}) > 1
    quoted = "\n".join(
        s.text[:MAX_QUOTE] for message in bundle for s in message.segments if isinstance(s, Quote)
    ).strip()
    fences = in_group or has_tools or bool(data or quoted or seen.blocks)
    rules = [template("system")] * fences + [template("group")] * in_group
    optional = turn.optional and bundle[0].origin == "message"  # other work says by itself when to stay silent
    return Prompt(
        system="\n\n".join(filter(None, [*instructions, *rules])),
        history=tuple(map(_exchange, context.history)),
        context=context,
        recalled=tuple(Block(source, text) for source, text in data.items() if text),
        chatter=tuple(_labelled(message, MAX_CHATTER_TEXT) for message in context.chatter),
        findings=(*[Block("quoted message", quoted)] * bool(quoted), *seen.blocks),
        images=seen.images,
        question="\n".join(
            [*filter(None, [notes]), *[template("merged")] * merged, *[template("optional")] * optional, said(bundle)]
        ),
    )


def texts_of(context: Context) -> list[str]:
    """Oldest first."""
    timed = [(message.received, message.text) for message in context.chatter]
    for past in context.history:
        timed += [
            *((message.received, message.text) for message in past.messages),
            (past.messages[-1].received, past.reply),
        ]
    return [text for _, text in sorted(timed, key=lambda pair: pair[0])]


def _exchange(past: Exchange) -> tuple[ModelMessage, ...]:
    """The roles alternate, as some chat templates demand."""
    runs = [list(run) for _, run in groupby(past.messages, key=lambda message: bool(message.agent))]
    reply = "\n".join([*map(_render, runs.pop() if runs[-1][0].agent else ()), past.reply])
    earlier = [
        ModelMessage(role="assistant", content="\n".join(map(_render, run)))
        if run[0].agent
        else ModelMessage(role="user", content=_recalled(run))
        for run in runs
    ]
    return *earlier, ModelMessage(role="assistant", content=reply)


def transcript(messages: Sequence[Message]) -> str:
    return "\n".join(_labelled(message, MAX_CHATTER_TEXT) for message in messages)


def said(bundle: Sequence[Message]) -> str:
    if bundle[0].chat.private or bundle[0].origin == "proactive":
        return "\n".join(escaped(_render(message)) for message in bundle)
    return "\n".join(escaped(_labelled(message)) for message in bundle)


def _recalled(bundle: Sequence[Message]) -> str:
    """In a group, whoever spoke earlier may have fewer rights than this turn's sender."""
    if bundle[0].origin == "proactive":
        return template("unasked")
    return said(bundle) if bundle[0].chat.private else Block("earlier", said(bundle)).fenced()


def _labelled(message: Message, limit: int | None = None) -> str:
    """Further lines are indented, so that none can pass for another person's message."""
    text = _render(message)
    if limit and len(text) > limit:
        text = f"{text[:limit]}…"
    who = safe_name(message.sender.name), "agent" if message.agent else f"id {safe_name(message.sender.id)}"
    return "[{} ({})]: ".format(*who) + "\n  ".join(text.splitlines())


def _render(message: Message) -> str:
    return "".join(_describe(segment, message.bot_id) for segment in message.segments).strip() or "(empty message)"


def _describe(segment: Segment, bot_id: str) -> str:
    match segment:
        case Text():
            return segment.text
        case Mention():
            return "@you " if segment.user_id == bot_id else f"@{safe_name(segment.name or segment.user_id)} "
        case Quote():
            return "(in reply) "
        case Button():
            return ""
        case Unknown():
            return f"({safe_name(segment.kind) or 'something'} that cannot be shown)"
        case _:
            return f"({' '.join(filter(None, [type(segment).__name__.lower(), safe_name(segment.name)]))})"
