"""Making a value fit a schema where its meaning is plain, and saying exactly why where it does not."""

import json
import re
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from hubbub.plugins.models.tool_protocol import dialect, names
from hubbub.plugins.models.tool_protocol.dialect import Schema
from hubbub.plugins.models.tool_protocol.reading import loads

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator

MAX_FAULTS = 5
MAX_FAULT_LENGTH = 300

_KINDS = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number"}
_WORDS = {"true": True, "yes": True, "false": False, "no": False}
_NUMBER = re.compile(r"[+-]?(\d{1,99}(\.\d*)?|\.\d+)([eE][+-]?\d{1,2})?")
_WRAPPERS = ("arguments", "parameters", "properties", "args", "input")


class Misfit(ValueError):
    """Its text is for the model."""


class Shape:
    def __init__(self, schema: Schema) -> None:
        self.schema = dialect.standard(schema)

    @cached_property
    def constraint(self) -> Schema:
        return dialect.constraint(self.schema)

    def fitted(self, value: Any) -> Any:
        """Raises `Misfit`. It never makes up a value, and drops none but a null that stands for "not given"."""
        try:
            value = self._coerced(value, self.schema)
            faults = [_described(error) for error in islice(self._validator.iter_errors(value), MAX_FAULTS)]
            json.dumps(value, allow_nan=False)
        except RecursionError:
            raise Misfit("it is nested too deeply") from None
        except (ValueError, OverflowError):
            raise Misfit("a number is out of range") from None
        if faults:
            raise Misfit("; ".join(faults))
        return value

    @cached_property
    def _validator(self) -> "Validator":
        from jsonschema import Draft202012Validator  # slow to import, and a plain reply never needs it
        from referencing import Registry

        return Draft202012Validator(self.schema, registry=Registry())  # the default registry would fetch URLs

    def _fits(self, value: Any, schema: Schema) -> bool:
        return self._validator.evolve(schema=schema).is_valid(value)

    def _coerced(self, value: Any, given: Any) -> Any:
        schema = dialect.resolved(given, self.schema)
        if branches := schema.get("anyOf") or schema.get("oneOf"):
            exact = [branch for branch in branches if self._fits(value, branch)]
            nulls_first = sorted(branches, key=lambda branch: branch.get("type") != "null")
            for branch in exact or nulls_first:
                if self._fits(candidate := self._coerced(value, branch), branch):
                    value = candidate
                    break
        if (kinds := dialect.kinds(schema)) and _KINDS.get(type(value), "null") not in kinds:
            for kind in sorted(kinds, key=lambda kind: kind != "null"):
                with suppress(ValueError):
                    value = _converted(value, kind)
                    break
        if isinstance(value, dict):
            return self._object(value, schema)
        if isinstance(value, list):
            first = schema.get("prefixItems", [])
            return [self._coerced(v, first[i] if i < len(first) else schema.get("items")) for i, v in enumerate(value)]
        if "enum" in schema and value not in schema["enum"]:
            alike = [choice for choice in schema["enum"] if _loosely(choice) == _loosely(value)]
            return alike[0] if len(alike) == 1 else value
        return value

    def _object(self, value: dict[str, Any], schema: Schema) -> dict[str, Any]:
        properties, others = schema.get("properties", {}), schema.get("additionalProperties")
        listed_only = not others and "patternProperties" not in schema
        if properties and listed_only and len(value) == 1:
            [(key, inner)] = value.items()
            if key in _WRAPPERS and isinstance(inner, dict) and not names.meant(key, properties):
                value = inner
        fitted: dict[str, Any] = {}
        for key, item in value.items():
            if listed_only and (name := names.meant(key, properties)) and name not in value and name not in fitted:
                key = name
            item = self._coerced(item, properties.get(key, others))
            optional = key in properties and key not in schema.get("required", ())
            if item is not None or not optional or self._fits(None, properties[key]):
                fitted[key] = item
        return fitted


def _converted(value: Any, kind: str) -> Any:
    """Raises `ValueError` unless the value says the same as that kind."""
    word = value.strip().lower() if isinstance(value, str) else ""
    match kind:
        case "null" if word in ("null", "none"):
            return None
        case "boolean" if word in _WORDS:
            return _WORDS[word]
        case "boolean" if value in (0, 1, "0", "1"):
            return bool(int(value))
        case "integer" | "number" if _NUMBER.fullmatch(word):
            return _converted(int(word) if word.lstrip("+-").isdigit() else float(word), kind)
        case "integer" if type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53):
            return int(value)
        case "number" if type(value) in (int, float):
            return value
        case "string" if isinstance(value, int | float):
            return json.dumps(value)
        case "object" if word.startswith("{"):
            return loads(value)
        case "array" if word.startswith("["):
            return loads(value)
        case "array" if value not in (None, ""):
            return [value]
        case _ if isinstance(value, list) and len(value) == 1 and _KINDS.get(type(value[0])) == kind:
            return value[0]
    raise ValueError(kind)


def _loosely(choice: Any) -> str:
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", str(choice).strip()).casefold()


def _described(error: "ValidationError") -> str:
    message = error.message
    if error.context:  # no branch of an `anyOf` fits, and the first is what the others are exceptions to
        return _described(max(error.context, key=lambda inner: len(inner.absolute_path)))
    if len(message) > MAX_FAULT_LENGTH:
        message = f"{message[: MAX_FAULT_LENGTH // 3]}…{message[-2 * MAX_FAULT_LENGTH // 3 :]}"
    return f"{'.'.join(map(str, error.absolute_path))}: {message}" if error.absolute_path else message
