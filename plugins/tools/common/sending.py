"""Sending content to a turn's chat, as the nearest kind of attachment that its platform has."""

import mimetypes
import re

from hubbub.schemas import AttachmentError, Attachments, File, Image, Media, Sticker, ToolError, Turn, well_formed

MAX_NAME = 100

_NOT_IN_A_NAME = re.compile(r'[\x00-\x1f\x7f<>:"|?*\u200b-\u200f\u202a-\u202e\u2066-\u2069]')


def sendable(turn: Turn, kind: type[Media]) -> type[Media]:
    """Raises `ToolError` if there is none."""
    declared = turn.capabilities.media if turn.capabilities else ()
    for each in (kind, *[Image] * (kind is Sticker), File):
        if each().kind in declared:
            return each
    raise ToolError("This platform takes no such attachment. Answer in text.")


async def send_content(
    turn: Turn, attachments: Attachments, kind: type[Media], name: str, data: bytes, media_type: str = ""
) -> str:
    kind, name = (
        sendable(turn, kind),
        _NOT_IN_A_NAME.sub("", re.split(r"[/\\]", well_formed(name))[-1])[-MAX_NAME:].strip(". "),
    )
    if not data or not name:
        raise ToolError("An attachment needs a name and some content.")
    try:
        digest = await attachments.keep(data, turn.chat.adapter, (*turn.provenance.sources, *turn.drawn_on()))
    except AttachmentError as error:
        raise ToolError(f"Not sent, as {error}.") from None
    media_type = media_type or mimetypes.guess_type(name)[0] or "application/octet-stream"
    await turn.say("attachment", [kind(name=name, hash=digest, size=len(data), media_type=media_type)])
    return f"Sent {name} to the chat."
