"""The operator's own part of a prompt: templates, their variables, and the agent's character."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from hubbub.schemas.adapter import Capabilities
from hubbub.schemas.chat import Message
from hubbub.schemas.events import Value
from hubbub.schemas.model import ToolSpec


class Example(Value, frozen=True, kw_only=True):
    user: str
    reply: str


class Lore(Value, frozen=True, kw_only=True):
    keywords: tuple[str, ...]
    text: str


class Character(Value, frozen=True, kw_only=True):
    """Its texts are never evaluated as templates."""

    names: tuple[str, ...] = ()
    description: str = ""
    voice: tuple[str, ...] = ()
    """How it talks and behaves, one habit a line."""
    examples: tuple[Example, ...] = ()
    lore: tuple[Lore, ...] = ()


class Persona(Protocol):
    async def character(self) -> Character:
        """As it is now, with what it was taught."""


class Tutor(Protocol):
    """Provided by a plugin that changes the character."""

    async def amend(self, character: Character) -> tuple[Character, int]:
        """The character after its changes, and their version, which is 0 if there never was one."""


@dataclass(frozen=True, kw_only=True)
class Occasion:
    """What a prompt is written for."""

    messages: Sequence[Message]
    now: float
    earlier: Sequence[str] = ()
    """The texts before them, oldest first."""
    tools: Sequence[ToolSpec] = ()
    capabilities: Capabilities | None = None
    """None where the chat's adapter is not running."""
    variant: str | None = None
    """In place of the chat's own."""
    values: Mapping[str, object] = field(default_factory=dict)
    """In place of those in the config."""


class Variable(Protocol):
    """Provide one as a service, and templates can use it."""

    @property
    def name(self) -> str: ...

    @property
    def per_turn(self) -> bool:
        """It changes from turn to turn, so a section that uses it stays out of the system prompt."""

    async def value(self, occasion: Occasion) -> object:
        """Asked only if a template uses it."""


class Wording(Value, frozen=True, kw_only=True):
    version: str = ""
    """The variant, and a checksum of the sources that it was made from."""
    variant: str = ""
    sources: dict[str, int] = {}  # noqa: RUF012 (msgspec copies it)
    """Each with its version."""
    system: str = ""
    notes: str = ""
    """The sections that change from turn to turn."""
    lore: str = ""


class Prompts(Protocol):
    async def in_use(self) -> bool:
        """False while there is no template and no character, which saves each turn a step."""

    async def compose(self, occasion: Occasion) -> Wording: ...
