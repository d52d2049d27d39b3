"""Segments as the blocks of a Slack message, in which text stays text."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from hubbub.plugins.adapters.common.calls import is_markdown
from hubbub.plugins.adapters.slack.config import USER_ID
from hubbub.plugins.adapters.slack.mrkdwn import FENCE, WEB_ADDRESS, escaped, mrkdwn
from hubbub.schemas import Button, Mention, Segment, SendRequest, Text

MAX_SECTION, MAX_BLOCK_ID, MAX_LABEL = 3000, 255, 75
MAX_NOTIFICATION_BYTES = 3000

Block = dict[str, Any]

_ATOM = re.compile(r"<[^<>]*+>|&\w+;|`+|.", re.DOTALL)


def write_message(request: SendRequest) -> dict[str, Any]:
    """`text` is what a notification shows. The first block is named for the part, so that its echo is known."""
    segments = [_known(each) for each in request.segments]
    if is_markdown(request):
        text = "".join(_written(each, markdown=True) for each in segments)
        blocks = [_section(piece) for piece in _cut(text, MAX_SECTION - 2 * len(f"{FENCE}\n"))]
    else:
        text = "".join(_written(each, markdown=False) for each in segments)
        words = [element for each in segments for element in _elements(each)]
        blocks = [{"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": words}]}] * bool(words)
    if buttons := [_button(each, index) for index, each in enumerate(segments) if isinstance(each, Button)]:
        blocks.append({"type": "actions", "elements": buttons})
    if blocks and len(request.part_id) <= MAX_BLOCK_ID:
        blocks[0]["block_id"] = request.part_id
    return {"text": next(_pieces(_ATOM.findall(text), MAX_NOTIFICATION_BYTES, "utf-8"), ""), "blocks": blocks}


def _known(segment: Segment) -> Segment:
    if isinstance(segment, Mention) and not re.fullmatch(USER_ID, segment.user_id):
        return Text(f"@{segment.name or segment.user_id}")
    return segment


def _written(segment: Segment, *, markdown: bool) -> str:
    if isinstance(segment, Text):
        return mrkdwn(segment.text) if markdown else escaped(segment.text)
    return f"<@{segment.user_id}>" if isinstance(segment, Mention) else ""


def _section(text: str) -> Block:
    """Unless it is `verbatim`, Slack turns a bare @here into a mention."""
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}, "expand": True}


def _elements(segment: Segment) -> Iterator[Block]:
    """mrkdwn cannot escape its own marks, and rich text has none."""
    if isinstance(segment, Mention):
        yield {"type": "user", "user_id": segment.user_id}
    elif isinstance(segment, Text):
        for index, piece in enumerate(WEB_ADDRESS.split(segment.text)):
            if piece:
                yield {"type": "link", "url": piece} if index % 2 else {"type": "text", "text": piece}


def _button(button: Button, index: int) -> Block:
    label = {"type": "plain_text", "text": button.label[:MAX_LABEL]}
    return {"type": "button", "text": label, "value": button.text, "action_id": f"say{index}"}


def _cut(text: str, most: int) -> Iterator[str]:
    """Escapes can make a text several times as long as one section. Code that is cut is closed and opened again."""
    fits = len(text.encode("utf-16-le")) <= 2 * most
    atoms = [
        atom
        for line in ([text] if fits else text.splitlines(keepends=True))
        for atom in ([line] if len(line.encode("utf-16-le")) <= 2 * most else _ATOM.findall(line))
    ]
    in_code = False
    for piece in _pieces(atoms, 2 * most, "utf-16-le"):
        opener = f"{FENCE}\n" * in_code
        in_code ^= piece.count(FENCE) % 2 == 1
        if piece.strip():
            yield opener + piece.rstrip("\n") + f"\n{FENCE}" * in_code


def _pieces(atoms: Sequence[str], most_bytes: int, encoding: str) -> Iterator[str]:
    start = size = 0
    for index, atom in enumerate(atoms):
        if size and size + len(atom.encode(encoding)) > most_bytes:
            yield "".join(atoms[start:index])
            start, size = index, 0
        size += len(atom.encode(encoding))
    yield "".join(atoms[start:])
