"""What an operator's tools see of a running bot."""

from collections.abc import Sequence
from typing import Protocol

from hubbub.schemas.events import Event, Value
from hubbub.schemas.model import Usage


class ConfigChanged(Event, frozen=True, kw_only=True):
    """Emitted on `config.applied`, or with an `error` on `config.refused`."""

    restarted: tuple[str, ...] = ()
    """The instances of which a part was started, stopped or both."""
    needs_restart: tuple[str, ...] = ()
    """The keys that keep their old values until the process starts again."""
    error: str = ""


class ModelCalled(Event, frozen=True, kw_only=True):
    """Emitted on `model.<agent>.<ok or failed>` after each request to a model, within a turn or not."""

    agent: str
    model: str
    """The name of its instance."""
    stage: str
    seconds: float
    usage: Usage = Usage()
    error: str = ""
    """The class of what it raised."""


class Finding(Value, frozen=True, kw_only=True):
    ok: bool
    text: str
    """What works; or what does not, and what to do about it."""


class Probe(Protocol):
    """A health check of a plugin's connection, for `hubbub doctor`."""

    async def probe(self) -> Sequence[Finding]:
        """Reach what the config names, and change nothing there. A `HubbubError` counts as a bad finding."""


class Dashboard(Protocol):
    def sign_in_link(self) -> str:
        """Whoever opens it within an hour is signed in."""
