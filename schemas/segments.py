"""A message is a tuple of typed segments."""

from collections.abc import Iterable

from hubbub.schemas.events import Value


class Text(Value, frozen=True, tag="text"):
    """Plain text. No adapter reads markup for mentions or media in it."""

    text: str


class Mention(Value, frozen=True, tag="mention"):
    user_id: str
    """The platform's id for the user, or `all`."""
    name: str = ""


class Quote(Value, frozen=True, tag="quote"):
    """The message that this one replies to."""

    message_id: str
    user_id: str = ""
    text: str = ""
    name: str = ""
    """Its author's display name."""


class _Media(Value, frozen=True, kw_only=True):
    name: str = ""
    url: str = ""
    ref: str = ""
    """The platform's own handle for the content."""
    media_type: str = ""
    size: int | None = None
    hash: str = ""
    """The SHA-256 of its content, in hex, once that is among the stored attachments."""

    @property
    def kind(self) -> str:
        """Its `type` on the wire."""
        return str(self.__struct_config__.tag)


class Image(_Media, frozen=True, tag="image"):
    pass


class Audio(_Media, frozen=True, tag="audio"):
    pass


class Video(_Media, frozen=True, tag="video"):
    pass


class File(_Media, frozen=True, tag="file"):
    pass


class Sticker(_Media, frozen=True, tag="sticker"):
    pass


class Button(Value, frozen=True, tag="button"):
    """Whoever presses it says `text` in its chat. A platform without buttons never gets one."""

    label: str
    text: str
    """At most 64 bytes."""


class Unknown(Value, frozen=True, tag="unknown"):
    """Stands for a segment of a type that this version does not know."""

    kind: str = ""


Media = Image | Audio | Video | File | Sticker
Segment = Text | Mention | Quote | Image | Audio | Video | File | Sticker | Button | Unknown


def plain_text(segments: Iterable[Segment]) -> str:
    """The text segments alone, joined."""
    return "".join(segment.text for segment in segments if isinstance(segment, Text))
