"""Hubbub as a library: build an `Agent`, then `run` or `stream` its tasks. See docs/library.md."""

from hubbub.contrib.library.agent import Agent
from hubbub.contrib.library.emotion import Emotions
from hubbub.contrib.library.events import (
    ApprovalRequest,
    Completed,
    InputRequest,
    Notice,
    Phase,
    Result,
    StreamEvent,
    TextDelta,
    ToolCalled,
    ToolReturned,
)
from hubbub.contrib.library.knowledge import Knowledge
from hubbub.contrib.library.memory import Memory
from hubbub.contrib.library.prompts import Prompts
from hubbub.contrib.library.stream import Stream
from hubbub.contrib.library.team import Team
from hubbub.kernel import tool

__all__ = [
    "Agent",
    "ApprovalRequest",
    "Completed",
    "Emotions",
    "InputRequest",
    "Knowledge",
    "Memory",
    "Notice",
    "Phase",
    "Prompts",
    "Result",
    "Stream",
    "StreamEvent",
    "Team",
    "TextDelta",
    "ToolCalled",
    "ToolReturned",
    "tool",
]
