"""Tools that read an attachment, or make one and send it to this chat."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import trio
from pydantic import Field, NonNegativeInt

from hubbub.kernel import Injected, Instance, prompt_section, suggestion, tool
from hubbub.plugins.tools.common.sending import send_content, sendable
from hubbub.plugins.tools.media.allowance import Allowance
from hubbub.plugins.tools.media.formats import format_of
from hubbub.plugins.tools.media.senses import Reader
from hubbub.plugins.tools.media.settings import Config, Server
from hubbub.schemas import (
    AttachmentError,
    Attachments,
    Audio,
    File,
    Image,
    Sticker,
    ToolError,
    Turn,
    well_formed,
)

SLACK_SECONDS = 30
MAX_STICKERS = 100

_AN_ATTACHMENT = (
    r"\b(?:that|the|his|her|their|my|earlier|last|\w+'s) (?:\w+ )?"
    r"(?:file|picture|photo|image|screenshot|document|pdf|attachment|voice)"
    r"|(?:那|上面|刚才|之前|发的).{0,6}(?:文件|文档|图|照片|语音)"
)
_STICKERS = ".png", ".gif", ".webp", ".jpg", ".jpeg"


@tool(action="own_media", read_only=True, timeout_seconds=300, listed=False, cue=_AN_ATTACHMENT)
async def read_attachment(
    turn: Turn,
    reader: Injected[Reader],
    name: str = "",
    back: NonNegativeInt = 0,
    question: str = "",
    start: NonNegativeInt = 0,
) -> str:
    """Look at an earlier image, voice message or file of this conversation, or read on in a long one.

    Args:
        name: Its name, or its kind. By default, the latest.
        back: Of several that match, 0 is the latest, 1 the one before it, and so on.
        question: What to look for in an image.
    """
    known = await reader.known(turn)
    if not (matching := [each for each in known if each.is_called(name)][back:]):
        raise ToolError(f"There is no such attachment. There are: {'; '.join(map(str, known[:20])) or 'none'}.")
    with _told_to_the_model():
        return await reader.read(turn, matching[0], question, start)


@tool(
    action="own_media",
    idempotent=True,
    listed=False,
    cue=r"\b(?:as|in|into|to) an? (?:\w+ )?file\b|[成个]文件",
)
async def send_text_file(name: str, text: str, turn: Turn, attachments: Injected[Attachments]) -> str:
    """Send text to this chat as a file, such as notes.md or table.csv."""
    return await send_content(turn, attachments, File, name, well_formed(text).encode())


@dataclass(frozen=True)
class Studio:
    config: Config
    instance: Instance
    allowance: Allowance
    attachments: Attachments

    def stickers(self) -> dict[str, Path]:
        files = sorted(self.config.sticker_folder(self.instance).iterdir())
        named = {file.stem: file for file in files if file.suffix.lower() in _STICKERS and file.name[0] != "."}
        return dict([*named.items()][:MAX_STICKERS])

    async def send(self, turn: Turn, kind: type[Image | Audio | Sticker], stem: str, data: bytes) -> str:
        suffix, media_type = format_of(data)
        return await send_content(turn, self.attachments, kind, f"{stem}.{suffix}", data, media_type)


async def generate_image(
    prompt: Annotated[str, Field(min_length=1, max_length=4000)], turn: Turn, studio: Injected[Studio]
) -> str:
    """Draw an image, and send it to this chat."""
    assert studio.config.images
    sendable(turn, Image)
    with _told_to_the_model():
        client = await studio.allowance.client(studio.config.images, "images", turn.messages[-1].user)
        return await studio.send(turn, Image, "image", await client.draw(prompt))


async def speak(
    text: Annotated[str, Field(min_length=1, max_length=4096)], turn: Turn, studio: Injected[Studio]
) -> str:
    """Say something aloud, as a voice message to this chat."""
    assert studio.config.speech
    sendable(turn, Audio)
    with _told_to_the_model():
        client = await studio.allowance.client(studio.config.speech, "voice messages", turn.messages[-1].user)
        return await studio.send(turn, Audio, "voice", await client.speak(text))


@tool(action="own_media", idempotent=True)
async def send_sticker(name: str, turn: Turn, studio: Injected[Studio]) -> str:
    """Send one of your stickers to this chat."""
    known = studio.stickers()
    if not (file := known.get(name.strip())):
        raise ToolError(f"There is no such sticker. {suggestion(name, known)}")
    data = await trio.Path(file).read_bytes()
    if not format_of(data)[1].startswith("image/"):
        raise ToolError("That sticker's file is no image.")
    return await studio.send(turn, Sticker, file.stem, data)


@prompt_section("stickers")
async def name_stickers(turn: Turn, studio: Studio) -> str | None:
    return f"Your stickers: {', '.join(known)}." if (known := studio.stickers()) else None


def paid(function: Callable[..., object], server: Server | None) -> list[object]:
    if not server:
        return []
    return [tool(action="media_generate", timeout_seconds=2 * server.timeout_seconds + SLACK_SECONDS)(function)]


@contextmanager
def _told_to_the_model() -> Iterator[None]:
    try:
        yield
    except AttachmentError as error:
        raise ToolError(f"That did not work, as {error}.") from None
