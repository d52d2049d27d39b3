"""Forwarded messages as a text, and the ones that a turn is about."""

from collections.abc import Iterator, Sequence

from hubbub.kernel import Everywhere, Instance
from hubbub.plugins.adapters.common.wording import worded
from hubbub.plugins.adapters.onebot.adapter import CallFailed, OneBot
from hubbub.plugins.adapters.onebot.frames import table, text
from hubbub.plugins.adapters.onebot.segments import FORWARD, read_segments
from hubbub.schemas import File, Inbox, Message, Quote, Segment, Senses, Text, Turn, safe_name

MAX_DEPTH = 3
MAX_CHARACTERS = 200_000
MAX_SHOWN = 6000
MAX_FORWARDS = 2
LEAD_SECONDS = 300
LOOK_BACK = 500


async def read_forward(adapter: OneBot, ref: str) -> str:
    """Raises `CallFailed`. The specification's list is `message`, and NapCat's `messages`."""
    answer = table(await adapter.call("get_forward_msg", id=ref.removeprefix(FORWARD)))
    return "\n".join(_lines(answer.get("message") or answer.get("messages"), 0))[:MAX_CHARACTERS] or "(no messages)"


def _lines(nodes: object, depth: int) -> Iterator[str]:
    """Further lines are indented, so that none can pass for another person's."""
    for node in map(table, nodes if isinstance(nodes, list) else ()):
        node = table(node.get("data")) or node
        name = text(node.get("nickname")) or text(table(node.get("sender")).get("nickname"))
        content = node.get("content") or node.get("message") or ""
        first, *rest = worded(map(_labelled, read_segments(content))).splitlines() or [""]
        yield f"{safe_name(name) or 'someone'}: {first}"
        yield from (f"  {line}" for line in rest)
        for item in map(table, content if isinstance(content, list) and depth + 1 < MAX_DEPTH else ()):
            if item.get("type") == "forward":
                yield from (f"  {line}" for line in _lines(table(item.get("data")).get("content"), depth + 1))


def _labelled(segment: Segment) -> Segment:
    return Text("(forwarded messages)") if isinstance(segment, File) and segment.ref.startswith(FORWARD) else segment


async def show_forwards(
    turn: Turn, instance: Instance, adapter: OneBot, inboxes: Sequence[Inbox], senses: Everywhere[Senses]
) -> str | None:
    """Only without `media`, which reads a forward as it does any other file."""
    if senses or turn.chat.adapter != instance.id:
        return None
    texts = []
    for ref in _refs([*turn.messages, *await _meant(turn, inboxes)])[:MAX_FORWARDS]:
        try:
            whole = await read_forward(adapter, ref)
        except CallFailed as error:
            whole = f"They could not be read: {error}"
        texts.append(whole if len(whole) <= MAX_SHOWN else f"{whole[:MAX_SHOWN]}\n(the rest is left out)")
    return "\n\n".join(texts) or None


async def _meant(turn: Turn, inboxes: Sequence[Inbox]) -> list[Message]:
    """What it quotes, or else what its sender posted just before: a forward has no room for a mention."""
    first = turn.messages[0]
    if quoted := {s.message_id for message in turn.messages for s in message.segments if isinstance(s, Quote)}:
        pages = [await inbox.recent(turn.chat, turn.audience, first.position, LOOK_BACK) for inbox in inboxes]
        return [message for page in pages for message in page if message.id in quoted]
    context = await turn.context()
    earlier = [*context.chatter, *(message for past in context.history[-1:] for message in past.messages)]
    theirs = [m for m in earlier if m.user == first.user and m.received > first.received - LEAD_SECONDS]
    return sorted(theirs, key=lambda message: message.position)[-1:]


def _refs(messages: Sequence[Message]) -> list[str]:
    files = (segment for message in messages for segment in message.segments if isinstance(segment, File))
    return list(dict.fromkeys(file.ref for file in files if file.ref.startswith(FORWARD)))
