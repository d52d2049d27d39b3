"""A request as a model is sent it in each mode. What is added stands after the agent's own instructions."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any, get_args

from msgspec.structs import replace

from hubbub.plugins.models.tool_protocol.dialect import Schema, closed
from hubbub.plugins.models.tool_protocol.reading import loads
from hubbub.plugins.models.tool_protocol.toolset import Prepared, Toolset
from hubbub.schemas import Language, ModelMessage, ModelRequest, ToolCall, language_of

Messages = Sequence[ModelMessage]

MAX_CALLS = 16  # in one constrained answer, since a weak model can go on for ever

# How calls, results and turns begin in the formats that models know.
_MARKUP = re.compile(
    r"<(?=/?(?:\w{1,20}:)?(?:tool|function|invoke|start_(?:of_turn|function)|end_(?:of_turn|function))|[|｜])"
    r"|\[(?=/?(?:TOOL_|AVAILABLE_TOOLS|INST]))",
    re.IGNORECASE,
)


@cache
def source(name: str) -> str:
    return (files(__package__) / "prompts" / name).read_text("utf-8").strip()


def prompt(name: str, /, **values: str) -> str:
    return Template(source(f"{name}.md")).substitute(values)


def dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def inert(text: str) -> str:
    """Someone's text, in which nothing can pass for a call, a result or the end of a message."""
    return _MARKUP.sub(lambda mark: "&lt;" if mark[0] == "<" else "&#91;", text)


def guide(mode: str, tools: Iterable[Prepared]) -> str:
    rows = (
        {"name": tool.spec.name, "description": tool.spec.description, "parameters": tool.spec.parameters}
        for tool in tools
    )
    lines = (json.dumps(row, ensure_ascii=False, separators=(",", ":")) for row in rows)
    return prompt(mode, tools=inert("\n".join(lines)))


def envelope(tools: Iterable[Prepared], reply: Schema | None, most: int = MAX_CALLS) -> Schema:
    """What an answer in `json` mode must fit."""
    calls = [closed({"name": {"enum": [tool.spec.name]}, "arguments": tool.shape.constraint}) for tool in tools]
    listed = {"type": "array", "items": {"anyOf": calls}, "minItems": 1, "maxItems": most}
    answers = [closed({"tool_calls": listed}), closed({"reply": {"type": "string"} if reply is None else reply})]
    return {"type": "object", "anyOf": answers}


def instructed(messages: Messages, *additions: str) -> Messages:
    if not (text := "\n\n".join(filter(None, additions))):
        return messages
    if messages and messages[0].role == "system":
        return [replace(messages[0], content=f"{messages[0].content}\n\n{text}"), *messages[1:]]
    return [ModelMessage(role="system", content=text), *messages]


def concluded(messages: Messages, rule: str) -> Messages:
    """After the last user message, so that requests with different schemas start alike for a provider's cache."""
    last = max((index for index, message in enumerate(messages) if message.role == "user"), default=None)
    if last is None or not rule:
        return instructed(messages, rule)
    ruled = replace(messages[last], content=f"{messages[last].content}\n\n{rule}")
    return [*messages[:last], ruled, *messages[last + 1 :]]


def spared(request: ModelRequest, *, reminded: bool) -> ModelRequest:
    """With only the tools that it may need. The rest can still be called."""
    wanted = tuple(tool for tool in request.tools if request.wanted_tools is None or tool.name in request.wanted_tools)
    others = tuple(tool for tool in request.tools if tool not in wanted)
    said = next((message.content for message in reversed(request.messages) if message.role == "user"), "")
    language = language_of(said.rpartition("</context>")[2]) or "en"
    names = (" 或 " if language == "zh" else " or ").join(tool.name for tool in wanted)
    reminder = prompt(f"wanted.{language}", names=names) if wanted and reminded else ""
    messages = tuple(concluded(request.messages, reminder))
    return replace(request, messages=messages, tools=wanted, unlisted_tools=(*request.unlisted_tools, *others))


def without_reminder(answer: str) -> str:
    """Which the model may have copied."""
    for language in get_args(Language):
        start, _, end = source(f"wanted.{language}.md").partition("$names")
        answer = re.sub(f"{re.escape(start)}.{{1,400}}?{re.escape(end)}", "", answer) if start in answer else answer
    return answer.strip()


def spelt_out(messages: Messages) -> Messages:
    """For a chat template that drops `tool_calls`, after which a result answers nothing and the call is made again."""
    return [replace(message, content=as_tags(message)) if message.tool_calls else message for message in messages]


def aliased(messages: Messages, tools: Toolset) -> Messages:
    """Earlier calls, under the names that the server knows."""
    return [
        replace(message, tool_calls=tuple(replace(call, name=tools.alias(call.name)) for call in message.tool_calls))
        if message.tool_calls
        else message
        for message in messages
    ]


def as_tags(message: ModelMessage) -> str:
    calls = (f"<tool_call>\n{dumps(_call(call))}\n</tool_call>" for call in message.tool_calls)
    return "\n".join(filter(None, [message.content, *calls]))


def as_json(message: ModelMessage) -> str:
    calls = [_call(call) for call in message.tool_calls]
    return dumps({"tool_calls": calls} if calls else {"reply": message.content})


def written_out(messages: Messages, write: Callable[[ModelMessage], str] | None) -> Messages:
    """With no `tool` role and no `tool_calls`. Without `write`, the calls are named only in their results."""
    called: dict[str, ToolCall] = {}
    plain = []
    for message in messages:
        if message.role == "assistant":
            called |= {call.id: call for call in message.tool_calls}
            if write or message.content or not message.tool_calls:
                plain.append(replace(message, content=write(message) if write else message.content, tool_calls=()))
        elif message.role == "tool":
            call = called.get(message.tool_call_id)
            label = inert(call.name if write else f"{call.name} {call.arguments}") if call else "unknown"
            text = f"<tool_response>\n{label}:\n{inert(message.content)}\n</tool_response>"
            plain.append(ModelMessage(role="user", content=text))
        else:
            plain.append(replace(message, content=inert(message.content)) if message.role == "user" else message)
    return plain


def alternating(messages: Messages, *, system_role: bool) -> Messages:
    """Many chat templates refuse two user messages in a row."""
    joined: list[ModelMessage] = []
    for message in messages:
        if message.role == "system" and not system_role:
            message = replace(message, role="user")
        if joined and joined[-1].role == message.role == "user":
            content, images = f"{joined[-1].content}\n\n{message.content}", (*joined[-1].images, *message.images)
            joined[-1] = replace(joined[-1], content=content, images=images)
        else:
            joined.append(message)
    return joined


def _call(call: ToolCall) -> dict[str, Any]:
    try:
        return {"name": call.name, "arguments": loads(call.arguments)}
    except ValueError:
        return {"name": call.name, "arguments": {}}
