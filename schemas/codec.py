"""JSON for events and records, tolerant of what a newer writer adds."""

from typing import Any, TypeVar, get_args

import msgspec

from hubbub.schemas.segments import Segment

T = TypeVar("T")

_SEGMENT_TAGS = frozenset(kind.__struct_config__.tag for kind in get_args(Segment))


def encode(value: object) -> bytes:
    return msgspec.json.encode(value)


def decode(data: bytes | msgspec.Raw, kind: type[T]) -> T:
    """Unknown fields are skipped, and unknown segments become `Unknown`. Bad data raises `ValueError`."""
    try:
        try:
            return msgspec.json.decode(data, type=kind)
        except msgspec.ValidationError:
            return msgspec.json.decode(encode(_mask_segments(msgspec.json.decode(data))), type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def well_formed(text: str) -> str:
    """Text that UTF-8 can hold: halves of a surrogate pair are joined, and a lone half becomes U+FFFD."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _mask_segments(value: Any, in_segments: bool = False) -> Any:
    if isinstance(value, list):
        return [_mask_segments(item, in_segments) for item in value]
    if not isinstance(value, dict):
        return value
    if in_segments and isinstance(tag := value.get("type"), str) and tag not in _SEGMENT_TAGS:
        return {"type": "unknown", "kind": tag}
    return {key: _mask_segments(item, key == "segments") for key, item in value.items()}
