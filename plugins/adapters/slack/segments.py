"""A Slack message's content as segments."""

import re
from collections.abc import Iterator

from hubbub.plugins.adapters.common.calls import media_kind
from hubbub.plugins.adapters.slack.objects import Message
from hubbub.schemas import Audio, Mention, Quote, Segment, Text, plain_text

_CONTROL = re.compile(r"<([^<>|]*+)(?:\|([^<>]*+))?>")


def read_segments(message: Message) -> list[Segment]:
    """An app often has no text but that of its cards. A person's cards are previews, or messages that they share."""
    quotes = [
        Quote(str(card.ts), card.author_id, plain_text(read_text(card.text)))
        for card in message.attachments
        if card.is_share
    ]
    cards = [card.text or card.fallback for card in message.attachments if message.bot_id and not card.is_share]
    return [*quotes, *read_text("\n".join(filter(None, [message.text, *cards]))), *_media(message)]


def read_text(text: str) -> Iterator[Segment]:
    written, start = "", 0
    for found in _CONTROL.finditer(text):
        written, start = written + _unescaped(text[start : found.start()]), found.end()
        meaning = _meaning(_unescaped(found[1]), _unescaped(found[2] or ""))
        if isinstance(meaning, str):
            written += meaning
        else:
            yield from [Text(written)] * bool(written)
            yield meaning
            written = ""
    if written := written + _unescaped(text[start:]):
        yield Text(written)


def _unescaped(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _meaning(target: str, label: str) -> Mention | str:
    if target.startswith("@"):
        return Mention(target[1:], label)
    if target in ("!here", "!channel", "!everyone"):
        return Mention("all")
    if target.startswith("!subteam^"):
        return Mention(f"role:{target.partition('^')[2]}", label.removeprefix("@"))
    if target.startswith("#"):
        return f"#{label or target[1:]}"
    if target.startswith("!") or label in (target, re.sub(r"^\w+:(?://)?", "", target)):  # Slack linked it by itself
        return label
    return f"{label} ({target})" if label else target


def _media(message: Message) -> Iterator[Segment]:
    for file in message.files:
        if file.mode != "tombstone":
            kind = Audio if file.subtype == "slack_audio" else media_kind(file.mimetype)
            yield kind(name=file.name or "", ref=file.id, media_type=file.mimetype, size=file.size)
