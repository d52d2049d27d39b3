"""The JSON Schemas in which the phases ask for their results, and the reading of what comes back."""

from functools import cache
from typing import Any, TypeVar

import msgspec

T = TypeVar("T", bound=msgspec.Struct)


@cache
def schema_of(kind: type) -> dict[str, Any]:
    """Flat and bare, which small models and strict servers both take best."""
    whole = msgspec.json.schema(kind)

    def flat(node: dict[str, Any]) -> dict[str, Any]:
        node = whole["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        lean = {key: value for key, value in node.items() if key in ("type", "enum", "maxItems", "required")}
        if "items" in node:
            lean["items"] = flat(node["items"])
        if "properties" in node:
            lean["properties"] = {name: flat(part) for name, part in node["properties"].items() if name != "assumed"}
        return lean

    return flat(whole)


def read_as(kind: type[T], text: str) -> T | None:
    """The object in a text, whatever surrounds it. Notes past a list's limit are dropped, but never a plan's steps."""
    try:
        given = msgspec.json.decode(text[text.find("{") : text.rfind("}") + 1], type=dict[str, Any])
        fields = {name: part for name, part in schema_of(kind)["properties"].items() if given.get(name) is not None}
        return msgspec.convert({name: _clipped(given[name], part) for name, part in fields.items()}, kind)
    except (ValueError, RecursionError):
        return None


def _clipped(value: object, schema: dict[str, Any]) -> object:
    are_notes = schema.get("items") == {"type": "string"}
    return value[: schema["maxItems"]] if are_notes and isinstance(value, list) else value
