"""What is known of one server."""

from dataclasses import dataclass, field
from typing import Literal

import trio

from hubbub.plugins.tools.mcp.settings import Server
from hubbub.schemas import Tool

State = Literal["disabled", "connecting", "connected", "unavailable"]


@dataclass
class Status:
    name: str
    server: Server
    state: State = "connecting"
    error: str = ""
    tools: tuple[Tool, ...] = ()
    """They stay through an outage, so that the prompt stays the same and the model hears why a call fails."""
    problems: tuple[str, ...] = ()
    """What is wrong with its list of tools."""
    settled: trio.Event = field(default_factory=trio.Event)
    """The first attempt to connect is over."""

    def settle(self, state: State, error: str = "") -> None:
        self.state, self.error = state, error
        self.settled.set()
