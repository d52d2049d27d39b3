"""What the model plugins share: prices, and the chat completions format that servers and the local engine read."""

from base64 import b64encode
from typing import Any

import msgspec
from pydantic import NonNegativeFloat

from hubbub.kernel import Settings
from hubbub.schemas import ModelMessage, Picture, Prices, ToolCall, ToolSpec, well_formed


class PriceTable(Settings):
    input: NonNegativeFloat = 0
    cached: NonNegativeFloat | None = None
    output: NonNegativeFloat = 0

    def prices(self) -> Prices:
        return Prices(input=self.input, cached=self.input if self.cached is None else self.cached, output=self.output)


def message_json(message: ModelMessage) -> dict[str, Any]:
    fields = {**message.provider_fields, "role": message.role, "content": message.content}
    if message.images:
        fields["content"] = [*map(_image_json, message.images), {"type": "text", "text": message.content}]
    if message.tool_calls:
        fields["tool_calls"] = [_call_json(call) for call in message.tool_calls]
    if message.tool_call_id:
        fields["tool_call_id"] = message.tool_call_id
    return fields


def tool_json(tool: ToolSpec) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def is_json_object(text: str) -> bool:
    if not text.rstrip().endswith("}"):
        return False
    try:
        msgspec.json.decode(well_formed(text), type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def mended(value: Any) -> Any:
    """A JSON value whose every string is well formed."""
    if isinstance(value, dict):
        return {well_formed(key): mended(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mended(item) for item in value]
    return well_formed(value) if isinstance(value, str) else value


def to_bytes(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return msgspec.json.encode(mended(msgspec.to_builtins(value)))


def _image_json(picture: Picture) -> dict[str, Any]:
    url = f"data:{picture.media_type};base64,{b64encode(picture.data).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def _call_json(call: ToolCall) -> dict[str, Any]:
    # Chat templates parse earlier arguments, so one broken call would make a server refuse every later request.
    function = {"name": call.name, "arguments": call.arguments if is_json_object(call.arguments) else "{}"}
    return {**call.provider_fields, "id": call.id, "type": "function", "function": function}
