"""What a reader gives, and the step from bytes to text that most of them take."""

from dataclasses import dataclass, field
from typing import Any

from hubbub.kernel import encoding_of
from hubbub.schemas import InputError

TEXT_KEYS = ("text", "content", "body")
KEYS = ("id", "title", "category", "tags", *TEXT_KEYS)


@dataclass(frozen=True, kw_only=True)
class Content:
    text: str
    title: str = ""
    id: str = ""
    line: int = 0
    """Of a row. 0 if it is the whole file."""
    category: str = ""
    tags: tuple[str, ...] = ()
    metadata: dict[str, Any] = field(default_factory=dict)


def decoded(data: bytes) -> str:
    if not (encoding := encoding_of(data)):
        raise InputError("it holds no text in a known encoding. Save it as UTF-8.")
    return data.decode(encoding, "replace").lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def with_known_keys(fields: dict[str, Any]) -> dict[str, Any]:
    """`Title` is `title`, unless there are both."""
    known = {key: name for key in fields if (name := key.strip().casefold()) in KEYS and name not in fields}
    spelt = {name: key for key, name in known.items()}
    return {known[key] if key in spelt.values() else key: value for key, value in fields.items()}


def tags_in(given: object) -> tuple[str, ...]:
    """A list, or words with commas between them."""
    tags = given if isinstance(given, list) else str(given or "").replace("，", ",").replace(";", ",").split(",")
    return tuple(filter(None, (str(tag).strip() for tag in tags)))
