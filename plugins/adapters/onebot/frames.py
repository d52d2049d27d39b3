"""Reading a frame. Implementations differ on types, so each field is checked where it is used."""

import json
import re
from typing import Any

import msgspec

from hubbub.schemas import well_formed

MAX_ID_LENGTH = 256
_DIGITS = re.compile(r"-?[0-9]{1,20}")


class Frame(msgspec.Struct):
    """An event, which has a `post_type`, or the answer to a call."""

    post_type: Any = None
    message_type: Any = None
    notice_type: Any = None
    sub_type: Any = None
    time: Any = None
    self_id: Any = None
    group_id: Any = None
    group_name: Any = None
    user_id: Any = None
    message_id: Any = None
    sender_id: Any = None
    target_id: Any = None
    file: Any = None
    sender: Any = None
    anonymous: Any = None
    message: Any = None
    raw_message: Any = None
    status: Any = None
    echo: Any = None
    retcode: Any = None
    data: Any = None
    wording: Any = None
    msg: Any = None


_decode = msgspec.json.Decoder(Frame).decode


def read_frame(raw: str | bytes) -> Frame:
    """Raises `ValueError` for what is not a JSON object."""
    try:
        try:
            return _decode(raw)
        except (msgspec.DecodeError, UnicodeError):
            return _decode(_repaired(raw))
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def _repaired(raw: str | bytes) -> str:
    """QQ cuts names and texts in the middle of an emoji. msgspec refuses the half that is left; `json` reads it."""
    source = raw if isinstance(raw, str) else raw.decode(errors="replace")
    value = json.loads(source, strict=False, parse_constant=lambda _: None)
    return well_formed(json.dumps(value, ensure_ascii=False))


def table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def text(value: object) -> str:
    """A string, or a number as one. Anything else is empty."""
    if isinstance(value, str):
        return value
    return str(value) if type(value) in (int, float) else ""


def number(value: object) -> str:
    """A user's or a group's number in its one spelling, or else empty. Zero stands for nobody."""
    digits = text(value).strip()
    return str(int(digits) or "") if _DIGITS.fullmatch(digits) else ""


def identifier(value: object) -> str:
    """A message's id, or else empty."""
    return found if len(found := text(value)) <= MAX_ID_LENGTH else ""
