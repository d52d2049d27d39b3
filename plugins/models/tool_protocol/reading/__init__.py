"""Cleaning a model's raw text, and reading the tool calls in it."""

from hubbub.plugins.models.tool_protocol.reading.calls import ReadCall
from hubbub.plugins.models.tool_protocol.reading.reader import Reader, Reading, loads, read

__all__ = ["ReadCall", "Reader", "Reading", "loads", "read"]
