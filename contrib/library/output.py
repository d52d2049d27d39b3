"""An output type: the JSON Schema that the model is given, and the way back from its answer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
import pydantic

from hubbub.schemas import InputError

_REMEDY = "Use a pydantic model, a dataclass, a msgspec struct, a TypedDict or plain types."


@dataclass(frozen=True)
class Output:
    schema: dict[str, Any] | None
    parse: Callable[[str], Any]
    """Raises `ValueError` or `msgspec.DecodeError`."""


def output_of(kind: Any) -> Output:
    if kind is str or kind is None:
        return Output(None, str)
    if isinstance(kind, Mapping):
        raise InputError(f"output: it should be a type, and not a schema. {_REMEDY}")
    schema, parse = _described(kind)
    definitions = schema.pop("$defs", {})
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    shared = {"$defs": definitions} if b'"$ref"' in msgspec.json.encode([schema, definitions]) else {}
    if schema.get("type") == "object":
        return Output(schema | shared, parse)
    # Providers take only an object at the top.
    boxed = {"type": "object", "properties": {"value": schema}, "required": ["value"], "additionalProperties": False}
    return Output(boxed | shared, lambda text: parse(bytes(msgspec.json.decode(text, type=_Box).value)))


class _Box(msgspec.Struct):
    value: msgspec.Raw


def _described(kind: Any) -> tuple[dict[str, Any], Callable[[str | bytes], Any]]:
    """pydantic knows no msgspec structs, nor before Python 3.12 `typing.TypedDict`."""
    try:
        adapter = pydantic.TypeAdapter(kind)
        return adapter.json_schema(), adapter.validate_json
    except (pydantic.PydanticUserError, TypeError):
        try:
            return msgspec.json.schema(kind), partial(msgspec.json.decode, type=kind)
        except (TypeError, NameError):
            raise InputError(f"output: {kind!r} has no JSON Schema. {_REMEDY}") from None
