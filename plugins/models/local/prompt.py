"""A request as the engine takes it: roles and texts alone. No I/O but its template."""

import json
import re
from collections.abc import Collection, Sequence
from importlib.resources import files
from string import Template

from hubbub.plugins.models.common import is_json_object, tool_json
from hubbub.schemas import ModelMessage, ToolCall, ToolSpec


def plain_messages(
    messages: Sequence[ModelMessage], described: Sequence[ToolSpec], special_tokens: Collection[str]
) -> list[dict[str, str]]:
    """`described` are tools to put in the system prompt, for a chat template that would drop them.

    The engine's binding drops a message's `tool_calls`, so calls and results are written out as text.
    """
    # With no `tool` message, any such tags are those of `tool_protocol`, which has escaped people's own.
    tags = ["<tool_response>", "</tool_response>"] if any(message.role == "tool" for message in messages) else []
    markup = re.compile("|".join(map(re.escape, [*special_tokens, *tags])) or "(?!)")
    plain: list[dict[str, str]] = []
    for message in messages:
        # A zero-width space keeps a token such as <|im_end|> in someone's text from ending their message.
        text = markup.sub(lambda token: f"{token[0][0]}\u200b{token[0][1:]}", message.content)
        if message.role == "tool":
            text = f"<tool_response>\n{text}\n</tool_response>"
        text = "\n".join(filter(None, [text, *map(_written, message.tool_calls)]))
        role = "user" if message.role == "tool" else message.role
        if plain and plain[-1]["role"] == role:  # many templates insist that roles alternate
            plain[-1]["content"] += f"\n{text}"
        else:
            plain.append({"role": role, "content": text})
    if described:
        template = Template(files(__package__).joinpath("tools.md").read_text("utf-8").strip())
        guide = template.substitute(tools="\n".join(json.dumps(tool_json(t), ensure_ascii=False) for t in described))
        system = plain.pop(0)["content"] + "\n\n" if plain and plain[0]["role"] == "system" else ""
        plain.insert(0, {"role": "system", "content": system + guide})
    return plain


def _written(call: ToolCall) -> str:
    arguments = call.arguments if is_json_object(call.arguments) else "{}"
    return f'<tool_call>\n{{"name": {json.dumps(call.name)}, "arguments": {arguments}}}\n</tool_call>'
