"""JSON Schema as tools really write it, turned into the standard's and into what a grammar engine takes."""

import re
from typing import Any

Schema = dict[str, Any]

_SPELLINGS = {
    "object": "dict map mapping hashmap",
    "array": "list tuple set arraylist",
    "string": "str text char",
    "integer": "int long int32 int64",
    "number": "float double decimal",
    "boolean": "bool",
    "null": "none",
}
_TYPES = {word: kind for kind, words in _SPELLINGS.items() for word in (kind, *words.split())}
_ONE = ("items", "additionalProperties", "contains", "propertyNames", "not", "if", "then", "else")
_LISTED = ("anyOf", "oneOf", "allOf", "prefixItems")
_NAMED = ("properties", "patternProperties", "$defs", "definitions")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_GRAMMAR_DEPTH = 8


def standard(schema: Schema) -> Schema:
    """Draft 2020-12. A sound schema stays as it is, and a rule that cannot be understood is left out."""
    return _standard(schema, schema)


def resolved(schema: Any, root: Schema) -> Schema:
    """With its own `$ref`, or an `allOf` of one, written out."""
    for _ in range(_GRAMMAR_DEPTH):
        if not isinstance(schema, dict):
            break
        if "$ref" in schema:
            schema = {**(_target(schema["$ref"], root) or {}), **_without(schema, "$ref")}
        elif len(schema.get("allOf", ())) == 1:
            schema = {**schema["allOf"][0], **_without(schema, "allOf")}
        else:
            return schema
    return {}


def kinds(schema: Schema) -> list[str]:
    kind = schema.get("type") or (["object"] if "properties" in schema else [])
    return [kind] if isinstance(kind, str) else list(kind)


def constraint(root: Schema) -> Schema:
    """The shape of a standard schema, in the keywords that all grammar engines know. Validation checks the rest."""

    def shape(given: Any, within: tuple[str, ...]) -> Schema:
        reference = given.get("$ref", "") if isinstance(given, dict) else ""
        if len(within) > _GRAMMAR_DEPTH or (reference and reference in within):
            return {}
        schema, within = resolved(given, root), (*within, reference)
        if "enum" in schema or "const" in schema:
            return {"enum": schema.get("enum") or [schema["const"]]}
        if (branches := schema.get("anyOf") or schema.get("oneOf")) and "properties" not in schema:
            return {"anyOf": [shape(branch, within) for branch in branches]}
        shapes = [of_kind(kind, schema, within) for kind in kinds(schema)]
        return shapes[0] if len(shapes) == 1 else {"anyOf": shapes} if shapes else {}

    def of_kind(kind: str, schema: Schema, within: tuple[str, ...]) -> Schema:
        if kind == "array":
            items = {} if "prefixItems" in schema else shape(schema.get("items"), within)
            return {"type": kind, **({"items": items} if items else {})}
        if kind == "object" and (schema.get("properties") or schema.get("additionalProperties") is False):
            required = schema.get("required", [])
            properties = {name: shape(value, within) for name, value in schema.get("properties", {}).items()}
            properties |= {name: {} for name in required if name not in properties}
            return closed(properties, required) | {"additionalProperties": bool(schema.get("additionalProperties"))}
        return {"type": kind}

    return shape(root, ())


def closed(properties: Schema, required: list[str] | None = None) -> Schema:
    required = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _standard(given: Any, root: Schema) -> Schema:
    if not isinstance(given, dict):
        given = {"type": given} if isinstance(given, str) else {"not": {}} if given is False else {}
    schema: Schema = {}
    for key, value in given.items():
        key = "prefixItems" if key == "items" and isinstance(value, list) else key
        if key in _ONE:
            schema[key] = value if isinstance(value, bool) else _standard(value, root)
        elif key in _LISTED:
            if value and isinstance(value, list):
                schema[key] = [_standard(item, root) for item in value]
        elif key in _NAMED:
            if isinstance(value, dict):
                names = [name for name in value if key != "patternProperties" or _compiles(name)]
                schema[key] = {name: _standard(value[name], root) for name in names}
        elif key == "type":
            listed = [_TYPES.get(str(word).lower()) for word in (value if isinstance(value, list) else [value])]
            if listed and all(listed):
                schema[key] = listed if isinstance(value, list) else listed[0]
        elif _is_sound(key, value, root):
            schema[key] = value
    for name in schema.get("properties", ()):  # draft 3 marks the property itself
        marked = isinstance(inner := given["properties"][name], dict) and inner.get("required") is True
        if marked and name not in schema.get("required", ()):
            schema["required"] = [*schema.get("required", ()), name]
    if kinds(schema) == ["array"]:
        schema.setdefault("items", {})  # OpenAI's API insists
        if isinstance(schema["items"], dict) and not any(isinstance(v, list) for v in schema.get("enum", [[]])):
            schema["items"] = {**schema["items"], "enum": schema.pop("enum")}
    elif kinds(schema) in (["integer"], ["number"], ["boolean"]) and isinstance(schema.get("enum", [0])[0], str):
        del schema["type"]  # nothing could fit both
    if given.get("nullable") is True and "null" not in (kinds(schema) or ["null"]):
        schema["type"] = [*kinds(schema), "null"]
    return schema


def _is_sound(key: str, value: Any, root: Schema) -> bool:
    if key in _BOUNDS:
        return type(value) in (int, float) and (key != "multipleOf" or value > 0)
    if key in _COUNTS:
        return type(value) is int and value >= 0
    match key:
        case "required":
            return isinstance(value, list) and all(isinstance(name, str) for name in value)
        case "enum":
            return isinstance(value, list) and bool(value)
        case "pattern":
            return _compiles(value)
        case "$ref":
            return _target(value, root) is not None
    return key not in ("$schema", "$id")


def _compiles(pattern: Any) -> bool:
    try:
        return bool(re.compile(pattern))
    except (re.error, TypeError, OverflowError):
        return False


def _target(reference: Any, root: Schema) -> Schema | None:
    """Only within the schema: nothing is ever fetched."""
    if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
        return None
    found: Any = root
    for part in reference.split("/")[1:]:
        if isinstance(found, list):
            found = {str(index): item for index, item in enumerate(found)}
        found = found.get(part.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else None


def _without(schema: Schema, key: str) -> Schema:
    return {name: value for name, value in schema.items() if name != key}
