"""Running a program that nobody has vetted."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from hubbub.schemas.events import Value
from hubbub.schemas.turn import Turn


class JailResult(Value, frozen=True, kw_only=True):
    output: str
    """Standard output and error, as they came. A long one has lost its middle."""
    exit_code: int = 0
    stopped: str = ""
    """The cap that it was killed for, in words for the model."""


class Jail(Protocol):
    """It confines and does not decide: the caller's tool has passed the sandbox."""

    @property
    def timeout_seconds(self) -> float:
        """The longest that `run` takes, with its wait for a slot."""

    async def run(
        self, turn: Turn, argv: Sequence[str], *, stdin: bytes = b"", readable: Sequence[Path] = ()
    ) -> JailResult:
        """Run a program in the turn's workspace. It also sees the folders in `readable`, at their own paths.

        Raises `ToolError` if it cannot be started. Cancelling kills all that it started.
        """
