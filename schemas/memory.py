"""What an agent remembers, each piece within the scope that it came from."""

from collections.abc import Sequence
from typing import Literal, Protocol

from hubbub.schemas.batch import Batch
from hubbub.schemas.events import Value
from hubbub.schemas.scopes import Audience, Provenance

Shelf = Literal["facts", "summaries", "lessons"]


class Fact(Value, frozen=True, kw_only=True):
    """One memory: a fact, a day's summary or a lesson, as its shelf says."""

    id: str
    text: str
    provenance: Provenance
    time: float
    """When it was said, or last changed."""
    shelf: str = "facts"
    author: str = ""
    """The display name of whom it came from, so that "I" and "my" have a meaning."""
    pinned: bool = False
    """It is recalled whatever the subject."""


class Memory(Protocol):
    """Writes are staged in `batch`, and show in reads once that commits. Bad input raises `InputError`."""

    async def add(
        self,
        batch: Batch,
        text: str,
        provenance: Provenance,
        *,
        shelf: Shelf = "facts",
        author: str = "",
        pinned: bool = False,
    ) -> Fact:
        """If the same people have said the same in that scope, their fact is renewed."""

    async def update(self, batch: Batch, fact: Fact, text: str, sources: Sequence[str] = ()) -> Fact:
        """It keeps its id and its scope. `sources` join those that it has."""

    async def delete(self, batch: Batch, fact: Fact) -> None:
        """The copies that were shared from it go too."""

    async def get(self, fact_id: str, audience: Audience) -> Fact | None: ...

    async def newest(
        self, audience: Audience, *, shelf: Shelf = "facts", limit: int = 50, offset: int = 0
    ) -> Sequence[Fact]: ...

    async def search(
        self, query: str, audience: Audience, *, shelves: Sequence[Shelf] = ("facts", "summaries"), limit: int = 10
    ) -> Sequence[Fact]:
        """The relevant ones alone, best first."""

    async def erase(self, user: str) -> int:
        """Delete at once the memories that came from `user`, in every scope, and count them."""
