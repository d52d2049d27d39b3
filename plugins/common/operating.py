"""Services by which the built-in plugins inform the dashboard. They are not public."""

from collections.abc import Sequence
from typing import Protocol

from hubbub.schemas import Fate, Phrase, Value
from hubbub.schemas import pages as ui


class Reasons(Protocol):
    def explain(self, fate: Fate) -> Phrase:
        """Why a message got a reply or none."""


class Vitals(Protocol):
    async def vitals(self) -> Sequence[ui.Tile]:
        """For the overview."""


class Exposition(Protocol):
    def exposition(self, accept: str) -> tuple[bytes, str]:
        """Prometheus metrics, with their media type."""


class Remark(Value, frozen=True, kw_only=True):
    """What someone says in the playground."""

    agent: str
    room: str
    person: str
    text: str
    mention: bool = False
    private: bool = False


class Happening(Value, frozen=True, kw_only=True):
    number: int = 0
    """Rises with each. A happening with the `id` of an earlier one takes its place."""
    id: str
    kind: str
    """`said`, `reply`, `deleted`, `state`, `phase` or `fate`."""
    chat: str
    time: float = 0.0
    agent: str = ""
    person: str = ""
    text: str = ""
    """Or the name of a state or a phase."""
    detail: str = ""
    draft: bool = False
    buttons: tuple[tuple[str, str], ...] = ()
    turn_id: str = ""
    about: str = ""
    """The id of the message whose state or fate it is."""
    fate: Fate | None = None


class Playground(Protocol):
    async def say(self, remark: Remark) -> None: ...

    async def since(self, number: int, seconds: float) -> tuple[int, Sequence[Happening]]:
        """What has happened past a number, and the number to ask with next. It waits so long for anything."""
