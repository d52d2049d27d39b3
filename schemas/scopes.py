"""Whose content a record is, and who may read it."""

from collections.abc import Iterable
from typing import Literal, Protocol, Self

from hubbub.schemas.events import Value
from hubbub.schemas.phrases import Phrase


class Scope(Value, frozen=True):
    """How far content may travel: to one user, within one chat, to those with a role, or wherever one agent is."""

    kind: Literal["user", "chat", "role", "agent"]
    id: str


class Provenance(Value, frozen=True):
    """The scope of a piece of content, and the users it came from."""

    scope: Scope
    sources: tuple[str, ...] = ()

    @classmethod
    def derived(cls, parts: Iterable["Provenance"]) -> Self:
        """For data made from all of `parts`: the narrowest scope and every source.

        Raises `ValueError` for the content of two users, chats or agents, which no one scope covers.
        """
        parts = list(parts)
        for kind in ("user", "chat", "role", "agent"):
            if scopes := {part.scope for part in parts if part.scope.kind == kind}:
                if len(scopes) > 1:
                    raise ValueError(f"content of several {kind}s cannot be combined")
                return cls(scopes.pop(), tuple(sorted({user for part in parts for user in part.sources})))
        raise ValueError("derived data needs a source")


class Audience(Value, frozen=True):
    """The people who will read a result, as the scopes that all of them may see."""

    scopes: frozenset[Scope] = frozenset()
    unrestricted: bool = False

    def may_read(self, scope: Scope) -> bool:
        return self.unrestricted or scope in self.scopes


OPERATOR = Audience(unrestricted=True)
"""Reads everything. For recovery and an operator's commands; never for what reaches a prompt or a chat."""


class Erasable(Protocol):
    """Provided by each plugin that holds people's content."""

    async def erase(self, user: str) -> int:
        """Delete all content that came from `user` (`adapter:id`), and count what went."""


class Disclosing(Protocol):
    """Provided by a plugin that has something to add to `/memory`."""

    async def disclose(self, user: str) -> Phrase | None:
        """What it keeps about `user`, for their eyes alone."""
