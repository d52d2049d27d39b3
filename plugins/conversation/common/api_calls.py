"""Bounds on what an `ApiCall` brings, which is a stranger's input, whatever the adapter."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from msgspec.structs import replace

from hubbub.schemas import ApiCall, encode, plain_text

MAX_EXCHANGES = 100
MAX_SCHEMA_BYTES = 128 * 1024
MAX_SCHEMA_VALUES = 20_000
MAX_SCHEMA_DEPTH = 100
MAX_REFERENCE = 500


def admitted(call: ApiCall, max_text_bytes: int) -> ApiCall:
    """Raises `ValueError` with the reason. An exchange that could not have been said here is left out."""

    def fits(*texts: str) -> bool:
        return all(len(text.encode()) <= max_text_bytes for text in texts)

    if not fits(call.instructions):
        raise ValueError(f"the instructions are over the inbox's max_text_bytes, which is {max_text_bytes:,}")
    schema = _defused(call.output_schema, 0)
    if len(encode(schema)) > MAX_SCHEMA_BYTES:
        raise ValueError(f"the output_schema has over {MAX_SCHEMA_BYTES:,} bytes")
    if any(islice(_values(schema, schema, (), 0), MAX_SCHEMA_VALUES, None)):
        raise ValueError(f"the output_schema has over {MAX_SCHEMA_VALUES:,} values, with its references written out")
    history = tuple(past for past in call.history[-MAX_EXCHANGES:] if fits(plain_text(past.said), past.reply))
    return replace(call, history=history, output_schema=schema)


def _defused(value: Any, depth: int) -> Any:
    """Under another name, the model still reads a rule, and no validator runs it."""
    _check_depth(depth)
    if isinstance(value, list):
        return [_defused(item, depth + 1) for item in value]
    if isinstance(value, dict):
        return {"x-" * _is_risky(key, item) + key: _defused(item, depth + 1) for key, item in value.items()}
    return value


def _is_risky(key: str, value: Any) -> bool:
    """A regex can hold up the whole process for years, and so can references that `_values` does not follow."""
    if not isinstance(value, str):
        return key == "patternProperties"
    if key == "$ref":
        return len(value) > MAX_REFERENCE or "%" in value or value.partition("/")[0] != "#"
    return key in ("pattern", "$dynamicRef", "$id", "$schema")


def _values(value: Any, root: Any, within: tuple[str, ...], depth: int) -> Iterator[bool]:
    _check_depth(depth)
    yield True
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _values(item, root, within, depth + 1)
    if isinstance(value, dict) and isinstance(reference := value.get("$ref"), str) and reference not in within:
        yield from _values(_target(reference, root), root, (*within, reference), depth + 1)


def _target(reference: str, value: Any) -> Any:
    try:
        for part in reference.split("/")[1:]:
            value = value[int(part) if isinstance(value, list) else part.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        return None
    return value


def _check_depth(depth: int) -> None:
    if depth > MAX_SCHEMA_DEPTH:
        raise ValueError(f"the output_schema is nested more than {MAX_SCHEMA_DEPTH} deep")
