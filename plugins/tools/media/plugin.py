"""The `media` plugin."""

from dataclasses import replace

from hubbub.kernel import Manifest, hookimpl
from hubbub.plugins.tools.media.allowance import open_allowance
from hubbub.plugins.tools.media.hearing import Hearing, Listening, listen
from hubbub.plugins.tools.media.messaging import Post, name_chats, send_message
from hubbub.plugins.tools.media.senses import Reader
from hubbub.plugins.tools.media.settings import Config
from hubbub.plugins.tools.media.tools import (
    Studio,
    generate_image,
    name_stickers,
    paid,
    read_attachment,
    send_sticker,
    send_text_file,
    speak,
)
from hubbub.schemas import Attachments, Documents


@hookimpl
def manifest() -> Manifest:
    return Manifest(
        config=Config,
        verify=Config.faults,
        fallbacks={Attachments: ("attachments", lambda _: {}), Documents: ("documents", lambda _: {})},
    )


@hookimpl
def services() -> list[object]:
    return [open_allowance, Listening, Hearing, Reader, Studio, Post]


@hookimpl
def middleware(config: Config) -> list[object]:
    return [listen] if config.transcription else []


@hookimpl
def tools(config: Config) -> list[object]:
    making = [
        *paid(generate_image, config.images),
        *paid(speak, config.speech),
        *[send_sticker] * bool(config.stickers),
    ]
    messaging = replace(send_message, options={**send_message.options, "listed": bool(config.chats)})
    return [*making, messaging, read_attachment, send_text_file]


@hookimpl
def prompt_sections(config: Config) -> list[object]:
    return [*[name_stickers] * bool(config.stickers), *[name_chats] * bool(config.chats)]
