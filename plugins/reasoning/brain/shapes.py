"""The JSON Schemas in which the phases ask for their results."""

from functools import cache
from typing import Any

import msgspec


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
