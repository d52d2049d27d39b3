"""OneBot's segments as ours, and ours as OneBot's."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from hubbub.plugins.adapters.onebot.cards import card_text
from hubbub.plugins.adapters.onebot.cq import parse_cq
from hubbub.plugins.adapters.onebot.faces import FACES
from hubbub.plugins.adapters.onebot.frames import identifier, number, table, text
from hubbub.schemas import (
    Audio,
    File,
    Image,
    Media,
    Mention,
    Quote,
    Segment,
    Sticker,
    Text,
    Unknown,
    Video,
    plain_text,
    well_formed,
)

MINTED = "minted:"
"""Starts a message id of our own making, which the platform does not know."""

FORWARD = "forward:"
"""Starts the `ref` of the file that stands for forwarded messages."""

_MEDIA: dict[str, type[Image | Audio | Video | File]] = {"image": Image, "record": Audio, "video": Video, "file": File}
_MEDIA_TYPES = {kind: name for name, kind in _MEDIA.items()}


def read_segments(message: object) -> tuple[Segment, ...]:
    """Neighbouring texts are joined, as the string format cannot keep them apart."""
    if isinstance(message, str):
        found = [_read(kind, data) for kind, data in parse_cq(message)]
    else:
        items = map(table, message if isinstance(message, list) else [message])
        found = [_read(text(item.get("type")), table(item.get("data"))) for item in items]
    segments: list[Segment] = []
    for kind, run in groupby(found, type):
        if kind is not Text:
            segments += run
        elif joined := plain_text(run):
            segments.append(Text(joined))
    return tuple(segments)


def _read(kind: str, data: dict[str, Any]) -> Segment:
    if kind == "text":
        return Text(text(data.get("text")))
    if kind == "at" and (user := "all" if data.get("qq") == "all" else number(data.get("qq"))):
        return Mention(user, _first(data, "name").removeprefix("@"))
    if kind == "reply" and (quoted := identifier(data.get("id"))):
        return Quote(quoted)
    if kind == "face" and (face := _first(data, "id")):
        name = _first(table(data.get("raw")), "faceText").strip("/[] ") or FACES.get(face, "")
        return Sticker(name=name, ref=f"face:{face}")
    # NapCat gives a sticker from the shop as an image with these fields.
    if kind == "mface" or (kind == "image" and _first(data, "emoji_id")):
        ref = ":".join(["mface", *(_first(data, key) for key in ("emoji_package_id", "emoji_id", "key"))])
        return Sticker(name=_first(data, "summary"), url=_first(data, "url"), ref=ref)
    if kind in _MEDIA:
        return _read_media(kind, data)
    if kind == "forward" and (forward := identifier(data.get("id"))):
        return File(name="forwarded messages.txt", ref=FORWARD + forward, media_type="text/plain")
    return Text(card) if (card := card_text(kind, data)) else Unknown(kind[:64])


def _read_media(kind: str, data: dict[str, Any]) -> Segment:
    file, size = _first(data, "file"), number(data.get("file_size"))
    linked = file.startswith(("http://", "https://"))  # Lagrange puts the address where NapCat puts the name
    name = _first(data, "name", "file_name", "filename") or ("" if linked else file)
    url, ref = _first(data, "url") or (file if linked else ""), _first(data, "file_id", "file")
    bytes_long = int(size) if size.isdigit() and int(size) < 2**63 else None
    if kind == "image" and _first(data, "sub_type", "subType") == "1":
        return Sticker(name=_first(data, "summary") or name, url=url, ref=ref, size=bytes_long)
    return _MEDIA[kind](name=name, url=url, ref=ref, size=bytes_long)


def _first(data: dict[str, Any], *keys: str) -> str:
    return next(filter(None, (text(data.get(key)) for key in keys)), "")


def write_segments(
    segments: Iterable[Segment], contents: Mapping[str, bytes], *, private: bool
) -> list[dict[str, Any]]:
    """The array format, in which text is never markup. `contents` are by hash. Raises `ValueError`."""
    message = [{"type": kind, "data": data} for each in segments for kind, data in _write(each, contents, private)]
    if all(segment["type"] == "reply" for segment in message):
        raise ValueError("the message holds nothing that QQ can show")
    return message


def _write(segment: Segment, contents: Mapping[str, bytes], private: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    match segment:
        case Text(words) if words:
            yield "text", {"text": well_formed(words)}
        case Mention(user) if not private and (user == "all" or number(user)):
            yield "at", {"qq": user}
        case Mention(user, name):
            yield "text", {"text": f"@{name or user}"}
        case Quote(quoted) if quoted and not quoted.startswith(MINTED):
            yield "reply", {"id": quoted}
        case Sticker():
            yield _write_sticker(segment, contents)
        case Image() | Audio() | Video() | File():
            named = {"name": segment.name} if isinstance(segment, File) and segment.name else {}
            yield _MEDIA_TYPES[type(segment)], {"file": _source(segment, contents), **named}


def _write_sticker(sticker: Sticker, contents: Mapping[str, bytes]) -> tuple[str, dict[str, Any]]:
    match sticker.ref.split(":", 3):
        case ["face", face]:
            return "face", {"id": face}
        case ["mface", package, emoji, key] if number(package):
            return "mface", {"emoji_package_id": int(package), "emoji_id": emoji, "key": key, "summary": sticker.name}
    return "image", {"file": _source(sticker, contents)}


def _source(media: Media, contents: Mapping[str, bytes]) -> str:
    if media.hash:
        return f"base64://{b64encode(contents[media.hash]).decode()}"
    if not (source := media.url or media.ref):
        raise ValueError(f"the {media.kind} has neither a url nor a ref")
    if not source.startswith(("http://", "https://")) and (media.url or {*source} & {*"/\\:"}):
        raise ValueError(f"the {media.kind}'s source is no web address")  # the OneBot program would read its own disk
    return source
