"""Tools, and the sandbox that each call must pass."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from hubbub.schemas.events import Value
from hubbub.schemas.model import ToolSpec
from hubbub.schemas.turn import Turn


@dataclass(frozen=True, kw_only=True)
class Tool:
    """`hubbub.kernel.tool` makes one from a function."""

    spec: ToolSpec
    validate: Callable[[Mapping[str, Any]], dict[str, Any]]
    """The arguments as JSON values, coerced and with defaults; or a `ValueError` that the model can act on."""
    run: Callable[[Mapping[str, Any], Turn], Awaitable[object]]
    action: str | None = None
    """Its category for the sandbox, such as `fs_read`."""
    targets: tuple[str, ...] = ()
    """The arguments that name what it acts on."""
    timeout_seconds: float = 60.0
    idempotent: bool = False
    """It may run again when a crash left its outcome unknown."""
    read_only: bool = False
    """It changes nothing, so it is idempotent too, and its turn may still start again."""


@dataclass(frozen=True, kw_only=True)
class ToolRequest:
    turn: Turn
    tool: Tool
    arguments: Mapping[str, Any]


class ToolResult(Value, frozen=True, kw_only=True, omit_defaults=False):
    content: str
    status: Literal["ok", "error", "denied", "unknown"] = "ok"


class Sandbox(Protocol):
    """With no sandbox, no tool runs."""

    def offers(self, tool: Tool, turn: Turn) -> bool:
        """False if no call of this tool could be allowed."""

    async def authorize(self, request: ToolRequest) -> None:
        """Return to allow, raise `Denied` to refuse, or suspend the turn to ask."""
