"""A server's JSON Schema: made fit for providers, and then used to check a call's arguments."""

import copy
import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import jsonschema
import pydantic_core
from jsonschema.validators import extend, validator_for
from referencing import Registry, Specification
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

MAX_SCHEMA_CHARACTERS = 50_000
MAX_FAULTS = 5

_DIALECTS: tuple[Any, ...] = (jsonschema.Draft202012Validator, jsonschema.Draft7Validator, jsonschema.Draft4Validator)


def _left_to_the_server(*_: object) -> None:
    """A stranger's regular expression, on a stranger's text, could stall every chat."""


_CHECKERS = {dialect: extend(dialect, {"pattern": _left_to_the_server}) for dialect in _DIALECTS}  # type: ignore[no-untyped-call]


class Arguments:
    """Making one raises `ValueError` for a schema that would get a whole model request refused."""

    def __init__(self, schema: Mapping[str, Any]) -> None:
        if len(json.dumps(schema)) > MAX_SCHEMA_CHARACTERS:
            raise ValueError(f"its schema is longer than {MAX_SCHEMA_CHARACTERS:,} characters")
        self.schema: dict[str, Any] = {"properties": {}, **copy.deepcopy(dict(schema))}
        try:
            dialect = _dialect(self.schema)
            specification = specification_with(dialect.ID_OF(dialect.META_SCHEMA))
            resolver = Registry().resolver_with_root(specification.create_resource(self.schema))
            _mend(self.schema, specification, resolver)
        except RecursionError:
            raise ValueError("its schema is nested too deeply") from None
        self._checker = _CHECKERS[dialect](self.schema, registry=Registry())  # an empty registry fetches nothing

    def validate(self, given: Mapping[str, Any]) -> dict[str, Any]:
        arguments = copy.deepcopy(dict(given))
        for fault in self._faults(arguments):
            self._coerce(arguments, fault)
        if faults := list(islice(self._faults(arguments), MAX_FAULTS)):
            raise ValueError("; ".join(f"{_place(fault)}{fault.message[-200:]}" for fault in faults))
        return arguments

    def _faults(self, arguments: dict[str, Any]) -> list[jsonschema.ValidationError]:
        try:
            return list(self._checker.iter_errors(arguments))
        except Exception:  # a `$ref` to itself, or the like. The server checks its arguments too.
            return []

    def _coerce(self, arguments: dict[str, Any], fault: jsonschema.ValidationError) -> None:
        """The slips of models: `"3"` for 3, 3 for `"3"`, and null for an argument that is left out."""
        if fault.validator not in ("type", "anyOf", "oneOf") or not fault.absolute_path:
            return
        *above, key = fault.absolute_path
        with suppress(ValueError, LookupError, TypeError):
            holder: Any = arguments
            for step in above:
                holder = holder[step]
            if (value := fault.instance) is None and isinstance(key, str):
                if above or key not in self.schema.get("required", ()):
                    del holder[key]
            elif isinstance(value, str):
                holder[key] = pydantic_core.from_json(value, allow_inf_nan=False)
            elif fault.validator_value == "string" and type(value) in (int, float):
                holder[key] = str(value)


def _dialect(schema: dict[str, Any]) -> Any:
    """Servers name one draft and write another, or name none."""
    named = validator_for(schema, default=_DIALECTS[0]) if isinstance(schema.get("$schema"), str) else _DIALECTS[0]
    schema.pop("$schema", None)
    faults = []
    for dialect in sorted(_DIALECTS, key=lambda dialect: dialect is not named):
        try:
            dialect.check_schema(schema, format_checker=None)
        except jsonschema.SchemaError as fault:
            faults.append(fault)
        else:
            return dialect
    raise ValueError(f"its schema is not valid: {_place(faults[0])}{faults[0].message[:200]}")


def _mend(schema: object, specification: Specification[Any], resolver: Any) -> None:
    """Providers refuse an array with no `items`, and a `$ref` that leads out of the schema or nowhere."""
    if not isinstance(schema, dict):
        return
    if isinstance(reference := schema.get("$ref"), str):
        try:
            resolver.lookup(reference)
        except (Unresolvable, ValueError, TypeError):
            del schema["$ref"]
    if schema.get("type") == "array":
        schema.setdefault("items", {})
    for inner in specification.subresources_of(schema):
        _mend(inner, specification, resolver)


def _place(fault: jsonschema.ValidationError | jsonschema.SchemaError) -> str:
    return f"{'.'.join(map(str, fault.absolute_path))}: " if fault.absolute_path else ""
