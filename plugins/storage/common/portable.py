"""A store's whole content, in the form in which it moves to a backup or to another store."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

import msgspec

T = TypeVar("T")

PORTABLE = "collection NOT IN ('store/leases', 'store/workers')"
"""In SQL. Those two say which processes run on this store, and mean nothing in another."""


class Row(msgspec.Struct, frozen=True, array_like=True):
    """A record, at position 0, or a log's entry. The key and the provenance are packed."""

    collection: str
    key: str
    position: int
    version: int
    scope: str | None
    sources: str | None
    due: float | None
    expires: float | None
    data: bytes


class Portable(Protocol):
    async def is_empty(self) -> bool:
        """It holds nothing but format numbers."""

    async def dump(self, take: Callable[[int, Iterator[Row]], T]) -> T:
        """Call `take`, in a thread, with the revision and the rows of one moment. Writers do not wait."""

    async def load(self, revision: int, rows: Iterable[Row]) -> None:
        """Replace all rows, or none if `rows` raises. Later commits get higher revisions."""
