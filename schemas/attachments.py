"""Attachments: stored by hash, named by reference in messages, and moved in chunks."""

from typing import Annotated, Protocol

import msgspec

from hubbub.schemas.chat import Message
from hubbub.schemas.errors import HubbubError
from hubbub.schemas.events import Event
from hubbub.schemas.segments import Media

CHUNK_BYTES = 512 * 1024  # in base64, it fits a NATS server's default payload

_Offset = Annotated[int, msgspec.Meta(ge=0)]


class AttachmentError(HubbubError):
    """Its content is not to be had: it is too large, gone or refused. The text is fit for a model."""


class Fetch(Event, frozen=True, kw_only=True):
    """A request on `fetch`: get this from the platform, and upload it. Answered by `Uploaded`."""

    media: Media
    """As the adapter delivered it."""
    chat_id: str
    sender_id: str
    max_bytes: int


class Upload(Event, frozen=True, kw_only=True):
    """An adapter's request on `upload`, answered by `Uploaded`. Chunks come in order, and may be repeated."""

    upload_id: Annotated[str, msgspec.Meta(min_length=1, max_length=128)]
    """The adapter's own, new for each file."""
    data: Annotated[bytes, msgspec.Meta(max_length=CHUNK_BYTES)]
    offset: _Offset = 0
    last: bool = True
    sender_id: str = ""
    """Whose it is, so that it is erased with their data."""


class Uploaded(Event, frozen=True, kw_only=True):
    hash: str = ""
    """Set after the last chunk."""
    error: str = ""


class Download(Event, frozen=True, kw_only=True):
    """An adapter's request on `download`, answered by a `Chunk`. It gets only what it gave or was sent."""

    hash: str
    offset: _Offset = 0


class Chunk(Event, frozen=True, kw_only=True, omit_defaults=False):
    data: bytes = b""
    size: int = 0
    """Of the whole."""
    error: str = ""


class Attachments(Protocol):
    """Each raises `AttachmentError`."""

    @property
    def max_bytes(self) -> int: ...

    async def read(self, media: Media, message: Message) -> bytes:
        """The content of one of a message's segments. Its adapter is asked for it the first time."""

    async def keep(self, data: bytes, adapter: str, users: tuple[str, ...]) -> str:
        """Store content that is to be sent through an adapter, and give its hash."""


class Documents(Protocol):
    async def text_of(self, name: str, data: bytes) -> str:
        """A file as Markdown, by the ending of its name. Raises `AttachmentError`."""
