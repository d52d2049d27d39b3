"""From what a model wrote to a call: names, JSON envelopes, and values typed by the tool's schema."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hubbub.plugins.models.tool_protocol.reading import formats
from hubbub.plugins.models.tool_protocol.reading.cursor import TooDeep, Unreadable
from hubbub.plugins.models.tool_protocol.reading.documents import literal, loads
from hubbub.schemas import ToolSpec

Tools = Mapping[str, ToolSpec]

_SUFFIX = re.compile(r"(?::\d*+|\.call)\Z")
_NAMED = re.compile(rf"""\b(?:{"|".join(formats.NAME_KEYS)})["']?\s*+:\s*+["']([\w.:/-]++)["']""")
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


@dataclass(frozen=True)
class ReadCall:
    name: str
    """As written, less prefixes such as `functions.`. Explicit markup may name an unknown tool, or none."""
    arguments: dict[str, Any]
    fault: str = ""
    """Why its arguments could not be read, in words for the model."""


def tool_name(written: str, tools: Tools) -> str:
    name = written.strip()
    if name not in tools:
        name = _SUFFIX.sub("", name)
    for prefix in formats.NAME_PREFIXES:
        if name not in tools:
            name = name.removeprefix(prefix)
    return name


def name_in(broken_json: str, tools: Tools) -> str:
    """The last known tool that is named, since the calls before it were whole; or else the first name."""
    names = [tool_name(name, tools) for name in _NAMED.findall(broken_json)]
    return next((name for name in reversed(names) if name in tools), names[0] if names else "")


def parameters(name: str, tools: Tools) -> dict[str, Any]:
    found = tools[name].parameters.get("properties") if name in tools else None
    return found if isinstance(found, dict) else {}


def call_with(name: str, arguments: Any) -> ReadCall:
    """A call from a name and whatever stood in the place of its arguments."""
    try:
        for _ in range(2):  # some servers encode them twice
            if isinstance(arguments, str):
                arguments = loads(arguments) if arguments.strip() else None
    except ValueError as fault:
        return ReadCall(name, {}, str(fault))
    if arguments is None or arguments == []:
        return ReadCall(name, {})
    if not isinstance(arguments, dict):
        return ReadCall(name, {}, "the arguments must be a JSON object")
    return ReadCall(name, arguments)


def calls_in(value: Any, tools: Tools, *, marked: bool) -> list[ReadCall]:
    """The calls that a JSON value spells; none if it is data. Inside markup, looser shapes count."""
    if isinstance(value, list):
        found = [calls_in(item, tools, marked=marked) for item in value]
        if marked:
            return [call for calls in found for call in calls or [nameless()]]
        return [call for calls in found for call in calls] if all(found) else []
    if not isinstance(value, dict):
        return []
    for key in formats.ENVELOPE_KEYS:
        if isinstance(inner := value.get(key), dict | list):
            beside = {key: value[key] for key in formats.ARGUMENT_KEYS if key in value}
            return calls_in(beside | inner if isinstance(inner, dict) else inner, tools, marked=marked)
    if name_key := next((key for key in formats.NAME_KEYS if isinstance(value.get(key), str)), None):
        return _named(value, name_key, tools, marked)
    if len(value) == 1:
        [(name, arguments)] = value.items()
        if name in tools and isinstance(arguments, dict) and (marked or _fits(arguments, name, tools)):
            return [ReadCall(name, arguments)]
    return []


def nameless() -> ReadCall:
    return ReadCall("", {}, 'a call needs the "name" of a tool and its "arguments"')


def _named(value: dict[str, Any], name_key: str, tools: Tools, marked: bool) -> list[ReadCall]:
    name = tool_name(value[name_key], tools)
    if key := next((key for key in formats.ARGUMENT_KEYS if key in value), None):
        arguments = value[key]
        is_schema = isinstance(arguments, dict) and "properties" in arguments.keys() - parameters(name, tools).keys()
        is_record = not value.keys().isdisjoint(("description", "result", "output", "response"))
        return [] if is_schema or (is_record and not marked) else [call_with(name, arguments)]
    labels = {name_key, *formats.LABEL_KEYS} - (parameters(name, tools).keys() - {name_key})
    flat = {key: item for key, item in value.items() if key not in labels}
    is_call = marked or (_fits(flat, name, tools) and (name_key != "name" or not flat))
    return [ReadCall(name, flat)] if is_call else []


def _fits(arguments: dict[str, Any], name: str, tools: Tools) -> bool:
    if name not in tools:
        return False
    return set(tools[name].parameters.get("required") or ()) <= arguments.keys() <= parameters(name, tools).keys()


def typed(text: str, name: str, key: str, tools: Tools, *, string: bool | None = None) -> Any:
    """The value of an XML element. One that does not fit its type stays text, for validation to report."""
    types = _types(parameters(name, tools).get(key), tools[name].parameters) if name in tools else set()
    if string or ("string" in types and string is None):
        return None if not string and "null" in types and text.strip() == "null" else text
    try:
        value = literal(text)
    except TooDeep:
        raise
    except Unreadable:
        return text
    return text if types == {"string"} and not isinstance(value, str | None) else value


def _types(schema: Any, root: dict[str, Any]) -> set[str]:
    types: set[str] = set()
    waiting, followed = [schema], set()
    while waiting:
        if not isinstance(schema := waiting.pop(), dict):
            continue
        declared = schema.get("type") or []
        types.update([declared] if isinstance(declared, str) else declared)
        choices = [schema["const"]] if "const" in schema else schema.get("enum") or ()
        types.update(_JSON_TYPES.get(type(choice), "object") for choice in choices)
        waiting += [part for key in ("anyOf", "oneOf", "allOf") for part in schema.get(key) or ()]
        if (reference := schema.get("$ref")) and reference not in followed:
            followed.add(reference)
            target: Any = root
            for step in reference.split("/")[1:]:
                target = target.get(step) if isinstance(target, dict) else None
            waiting.append(target)
    return types
