"""Leading a very small model by the hand.

Shown any tool, such a model calls it, whatever was asked and however often it already has. Shown several, it picks
almost by chance. So words choose the tool here, and the model only fills in the arguments, after worked examples.
"""

import json
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from msgspec.structs import replace

from hubbub.plugins.models.tool_protocol import dialect, writing
from hubbub.plugins.models.tool_protocol.toolset import Prepared
from hubbub.plugins.models.tool_protocol.writing import Messages
from hubbub.schemas import ModelMessage, ModelRequest, ToolSpec

MAX_REQUEST = 2000
MAX_CALLS = 4
MAX_ITEMS = 12
STEM = 5

_FENCE = re.compile(r"</?context\b[^<>]*+>")
_FILLER = re.compile(
    "the|and|for|with|from|this|that|what|which|who|how|can|could|would|should|you|your|are|was|were|has|have|had"
    "|does|did|not|please|about|into|its|their|them|then|than|also|some|any|all|one|two|per|want|need|like|know"
    "|get|give|given|find|tell|use|using|based|specific|specified|certain|particular|returns?|calculate|retrieve"
)


def request_in(messages: Messages) -> str:
    """The sender's words, less the fenced data before them. Nothing once tools have answered them."""
    if not messages or messages[-1].role != "user":
        return ""
    return messages[-1].content.rpartition("</context>")[2][-MAX_REQUEST:]


def chosen(tools: Sequence[Prepared], request: str) -> Sequence[Prepared]:
    """The tool that has most in common with the request, among those whose name or description shares a word."""
    asked = _stems(request)

    def likeness(tool: Prepared) -> tuple[float, float]:
        name, description = _stems(tool.spec.name), _stems(tool.spec.description)
        arguments = _stems(described(tool.spec).partition("\n")[2])
        shared = sum(2 if stem in name else 1.5 if stem in description else stem in arguments for stem in asked)
        return shared, len(asked & name) / (len(name) or 1)

    related = [tool for tool in tools if asked & _stems(f"{tool.spec.name} {tool.spec.description}")]
    return [max(related, key=likeness)] if related else []


def with_examples(messages: Messages, tool: ToolSpec) -> Messages:
    """The tool stands beside the request, as in the examples, so the start of the prompt is the same for any tool."""
    system, *history, last = writing.instructed(messages, writing.prompt("guided"))
    return [system, *_examples(), *history, replace(last, content=_posed(tool, last.content))]


def with_results(messages: Messages) -> Messages:
    """The results as bare words, since the model would copy any tags around them. It can call nothing more."""
    told = ModelMessage(role="user", content=writing.prompt("results", results=_results_in(messages)))
    return writing.written_out([*(message for message in messages if message.role != "tool"), told], None)


def results_of_step(request: ModelRequest) -> str:
    """Those of a plan's step that needs no further tool. Retelling them, a small model adds what it only guesses."""
    done = request.stage == "execute" and request.wanted_tools == () and request.messages[-1].role == "tool"
    return _results_in(request.messages) if done else ""


def announced_call(request: ModelRequest, answer: str) -> ModelRequest | None:
    """A request for the call that a step's answer only says it will make."""
    named = tuple(tool for tool in request.tools if "_" in tool.name and tool.name in answer)
    begun = request.messages[-1].role == "tool"
    return (
        replace(request, stage="arguments", tools=named)
        if request.stage == "execute" and len(named) == 1 and not begun
        else None
    )


def _results_in(messages: Messages) -> str:
    return "\n".join(_FENCE.sub("", message.content).strip() for message in messages if message.role == "tool")


def bounded(schema: Any) -> Any:
    """A list that the grammar does not end, such a model may fill with repeats until it is cut off."""
    if isinstance(schema, list):
        return [bounded(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    inner = {key: value if key == "enum" else bounded(value) for key, value in schema.items()}
    return {"maxItems": MAX_ITEMS} | inner if schema.get("type") == "array" else inner


def pruned(arguments: dict[str, Any], tool: ToolSpec, request: str) -> dict[str, Any]:
    """Without the optional arguments that the model filled in only because they were there."""
    required = tool.parameters.get("required", ())
    return {name: value for name, value in arguments.items() if name in required or _is_asked(name, value, request)}


def is_invented(arguments: dict[str, Any], first: dict[str, Any], request: str) -> bool:
    """Whether a further call is the first with values that nobody asked for."""
    return not all(_is_said(value, request) for name, value in arguments.items() if value != first.get(name))


def described(tool: ToolSpec) -> str:
    lines = [f"{tool.name}: {' '.join(tool.description.split())}"]
    for name, given in tool.parameters["properties"].items():
        schema = dialect.resolved(given, tool.parameters)
        kinds = [kind for branch in schema.get("anyOf", [schema]) for kind in dialect.kinds(branch) if kind != "null"]
        notes = [*(map(str, schema["enum"]) if "enum" in schema else kinds)]
        optional = "" if name in tool.parameters.get("required", ()) else ", optional"
        lines.append(f"- {name} ({' or '.join(notes) or 'any'}{optional}): {schema.get('description', '')}".strip())
    return "\n".join(lines)


def _is_asked(name: str, value: Any, request: str) -> bool:
    named = isinstance(value, int | float) and _stems(name) & _stems(request)
    return bool(named) or (not isinstance(value, bool) and _is_said(value, request))


def _is_said(value: Any, request: str) -> bool:
    """Loosely: a word of it stands in the request, or a number's digits do, as in 0.025 for 2.5%."""
    if isinstance(value, list | dict):
        return any(_is_said(item, request) for item in (value.values() if isinstance(value, dict) else value))
    if isinstance(value, bool):
        return True
    if isinstance(value, int | float):
        return _digits(str(value)) in map(_digits, re.findall(r"\d+(?:[.,]\d+)?", request))
    whole = rf"(?i)(?<![a-z]){re.escape(str(value))}(?![a-z])"
    return bool(_stems(str(value)) & _stems(request) or (value and re.search(whole, request)))


def _digits(number: str) -> str:
    return re.sub(r"\D", "", number).strip("0")


def _posed(tool: ToolSpec, request: str) -> str:
    return f"Tool {writing.inert(described(tool))}\n\nRequest: {request}"


@cache
def _examples() -> Messages:
    messages = []
    for example in json.loads(writing.source("examples.json")):
        tool = ToolSpec(**example["tool"])
        calls = [{"name": tool.name, "arguments": arguments} for arguments in example["arguments"]]
        messages.append(ModelMessage(role="user", content=_posed(tool, example["request"])))
        messages.append(ModelMessage(role="assistant", content=writing.dumps({"tool_calls": calls})))
    return messages


def _stems(text: str) -> set[str]:
    words = re.findall(r"[^\W\d_]{3,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return {word.removesuffix("s")[:STEM] for word in words if not _FILLER.fullmatch(word)}
