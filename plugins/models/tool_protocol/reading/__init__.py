"""Cleaning a model's raw text, and reading the tool calls in it. See docs/tool-formats.md."""

from hubbub.plugins.models.tool_protocol.reading.calls import ReadCall
from hubbub.plugins.models.tool_protocol.reading.documents import loads
from hubbub.plugins.models.tool_protocol.reading.reader import Reader, Reading, read

__all__ = ["ReadCall", "Reader", "Reading", "loads", "read"]
