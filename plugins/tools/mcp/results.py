"""A tool's result, as text for a model."""

import base64
import json
from contextlib import suppress

from mcp import types


def as_text(result: types.CallToolResult) -> str:
    parts = [text for block in result.content if (text := _block(block))]
    # The protocol asks servers to repeat structured content as text, but some give only a summary there.
    if (data := result.structured_content) is not None and not _is_told(data, result):
        parts.append(json.dumps(data, ensure_ascii=False))
    return "\n".join(parts)


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}\n[{len(text) - limit:,} more characters are cut]"


def _block(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ImageContent | types.AudioContent):
        return f"[{block.type}: {block.mime_type}, {_size(block.data):,} bytes, not shown]"
    if isinstance(block, types.ResourceLink):
        return f"[link: {block.name}, {block.uri}] {block.description or ''}".rstrip()
    resource = block.resource
    if isinstance(resource, types.TextResourceContents):
        return f"[resource: {resource.uri}]\n{resource.text}"
    kind = resource.mime_type or "binary"
    if kind.startswith("text/") or kind.endswith(("json", "xml")):
        with suppress(ValueError):
            return f"[resource: {resource.uri}]\n{base64.b64decode(resource.blob).decode()}"
    return f"[resource: {resource.uri}, {kind}, {_size(resource.blob):,} bytes, not shown]"


def _size(encoded: str) -> int:
    return len(encoded.rstrip("=")) * 3 // 4


def _is_told(data: object, result: types.CallToolResult) -> bool:
    """Whether the text says it already, perhaps without a wrapper such as `{"result": …}`."""
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    values = list(map(_parsed, texts))
    forms = [data, *(data.values() if isinstance(data, dict) and len(data) == 1 else ())]
    return bool(texts) and any(form in (*texts, *values, texts, values) for form in forms)


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
