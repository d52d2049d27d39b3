"""The `[plugins.media]` table."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, JsonValue, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr

from hubbub.kernel import Instance, Settings, Setup


def _base_url(given: str) -> str:
    url = urlsplit(given := given.strip().rstrip("/"))
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError('should be an address such as "https://api.openai.com/v1"')
    return given


def _key(given: SecretStr) -> SecretStr:
    key = given.get_secret_value().strip()
    if not (key.isascii() and key.isprintable()):
        raise ValueError("has a line break or a non-ASCII character. Copy the key again")
    return SecretStr(key)


class Server(Settings):
    base_url: Annotated[str, AfterValidator(_base_url)]
    model: str
    api_key: Annotated[SecretStr, AfterValidator(_key)] = SecretStr("")
    timeout_seconds: PositiveFloat = 120
    max_per_day: PositiveInt = 50
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)


class Transcription(Server):
    timeout_seconds: PositiveFloat = 45
    max_per_day: PositiveInt = 200
    in_groups: bool = False


class Speech(Server):
    voice: str = "alloy"


class Config(Settings):
    max_attachments: NonNegativeInt = 4
    max_image_side: int = Field(default=1024, ge=64)
    page_characters: PositiveInt = 8000
    transcription: Transcription | None = None
    images: Server | None = None
    speech: Speech | None = None
    stickers: str | None = None
    chats: dict[str, str] = Field(default_factory=dict)

    def sticker_folder(self, instance: Instance) -> Path:
        return instance.folder / os.path.expanduser(self.stickers or "")

    def faults(self, setup: Setup) -> Iterator[tuple[str, str]]:
        if self.stickers and not (folder := self.sticker_folder(setup.instance)).is_dir():
            yield "stickers", f"there is no folder {folder}."
        for name, chat in self.chats.items():
            adapter, _, place = chat.partition(":")
            if not place or adapter not in setup.agent.plugins:
                yield f"chats.{name}", f"write {chat!r} as `adapter:chat`, with one of the agent's adapters."
