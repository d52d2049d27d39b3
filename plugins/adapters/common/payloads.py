"""A platform's JSON as typed values. Whatever does not fit raises `ValueError`."""

import json
from typing import TypeVar

import msgspec

from hubbub.schemas import well_formed

T = TypeVar("T")


def parse(raw: str | bytes, kind: type[T]) -> T:
    """Half an emoji, which JSON can spell and UTF-8 cannot, becomes U+FFFD."""
    try:
        try:
            value = msgspec.json.decode(raw)
        except msgspec.DecodeError:
            value = msgspec.json.decode(well_formed(json.dumps(json.loads(raw), ensure_ascii=False)))
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None
    return convert(value, kind)


def convert(value: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(value, kind)
    except (msgspec.ValidationError, RecursionError) as error:
        raise ValueError(str(error)) from None
