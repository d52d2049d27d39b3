"""A Slack message's content as segments."""

import re
from collections.abc import Iterable, Iterator

from hubbub.plugins.adapters.common.calls import media_kind
from hubbub.plugins.adapters.common.wording import card, worded
from hubbub.plugins.adapters.slack.objects import Block, Card, Message
from hubbub.schemas import Audio, Mention, Quote, Segment, Text

MAX_DEPTH = 8

_CONTROL = re.compile(r"<([^<>|]*+)(?:\|([^<>]*+))?>")


def read_segments(message: Message) -> list[Segment]:
    """An app often has no text but that of its cards. A person's cards are previews, or messages that they share."""
    quotes = [
        Quote(str(each.ts), each.author_id, worded(read_text(each.text)), each.author_name or "")
        for each in message.attachments
        if each.is_share
    ]
    cards = [_card(each) for each in message.attachments if message.bot_id and not each.is_share]
    return [*quotes, *read_text("\n".join(filter(None, [*_body(message), *cards]))), *_media(message)]


def _body(message: Message) -> list[str]:
    """Beside an app's blocks, the text is for notifications. It may sum them up, or be their start."""
    shown = [*_block_texts(b for b in message.blocks if b.type != "rich_text" or not message.text)]
    text, whole = "".join(message.text.split()), "".join("".join(shown).split())
    if whole in text:
        return [message.text]
    return ["" if text in whole else message.text, card("card", *shown)]


def _card(attachment: Card) -> str:
    fields = (f"{each.title or ''}: {each.value}" for each in attachment.fields or () if each.value is not None)
    shown = attachment.pretext, attachment.title, attachment.text, *fields, *_block_texts(attachment.blocks)
    return card("card", *shown) or card("card", attachment.fallback)


def _block_texts(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        if block.type in ("header", "section", "context", "markdown", "rich_text"):
            yield from _texts([block.text, block.fields, block.elements], MAX_DEPTH)


def _texts(value: object, depth: int) -> Iterator[str]:
    """Those of Block Kit's nested objects, in mrkdwn."""
    match value:
        case str():
            yield value
        case list() if depth:
            for item in value:
                yield from _texts(item, depth - 1)
        case {"type": "rich_text_section" | "rich_text_quote" | "rich_text_preformatted", "elements": [*inline]}:
            yield "".join(_texts([*inline], depth))
        case {"type": "user", "user_id": str(user)}:
            yield f"<@{user}>"
        case {"type": "link", "url": str(url)}:
            yield url
        case {"type": "mrkdwn", "text": str(text)}:
            yield text
        case {"text": str(text)}:
            yield text.replace("<", "&lt;")
        case {"elements": inner}:
            yield from _texts(inner, depth)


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
