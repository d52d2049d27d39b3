"""The store, which is the truth, and the leases that say who works on which chats."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from hubbub.schemas.batch import Batch, Key, Log, Namespace, Table
from hubbub.schemas.chat import Chat
from hubbub.schemas.errors import HubbubError
from hubbub.schemas.scopes import Audience, Provenance

T = TypeVar("T")


class StoreError(HubbubError):
    """The store cannot be read or written, as on a full disk. The batch did not commit."""


class Conflict(HubbubError):
    """A batch's precondition failed, and nothing of it was written."""


class Stored(msgspec.Struct, Generic[T], frozen=True):
    key: Key
    value: T
    version: int
    """A record's version, or a log entry's position."""
    provenance: Provenance | None = None
    due: float | None = None


class Store(Protocol):
    """Each committed batch gets a revision, higher than all before it.

    That is the version of each record that it puts, and the position of its first entry in each log;
    further entries in one log take the next numbers. Reads of personal collections leave out what the
    audience may not see before they count to `limit`.
    """

    async def open(self, namespace: Namespace) -> None:
        """Migrate older data. Data of a newer format is refused untouched."""

    async def get(self, table: Table[T], key: Key, *, audience: Audience | None = None) -> Stored[T] | None: ...

    async def scan(
        self,
        table: Table[T],
        prefix: Key = (),
        *,
        after: Key | None = None,
        limit: int = 100,
        reverse: bool = False,
        audience: Audience | None = None,
    ) -> list[Stored[T]]:
        """Records under `prefix`, in key order. Pass the last key as `after` for the next page."""

    async def due(
        self, table: Table[T], prefix: Key, until: float, *, limit: int = 100, audience: Audience | None = None
    ) -> list[Stored[T]]:
        """Records under `prefix` that are due by `until`, earliest first."""

    async def read(
        self,
        log: Log[T],
        key: Key,
        *,
        after: int = 0,
        before: int | None = None,
        limit: int = 100,
        reverse: bool = False,
        audience: Audience | None = None,
    ) -> list[Stored[T]]:
        """Entries between two positions, both left out; the newest first if `reverse`."""

    async def keys(self, log: Log[Any], prefix: Key, *, after: Key | None = None, limit: int = 100) -> list[Key]:
        """The keys under `prefix` that have entries, in order."""

    async def commit(self, batch: Batch, *, durable: bool = True) -> int:
        """Store a batch and return its revision. Once under way, it is not cancelled.

        With `durable=False` it waits for no disk flush: a power cut, though no crash, can undo it
        until the next durable commit.
        """

    async def commit_each(self, batches: Sequence[Batch]) -> list[int | None]:
        """Store independent batches in order, with one flush. None stands for a conflict."""

    async def erase(self, collection: Table[Any] | Log[Any], prefix: Key, user: str) -> int:
        """Delete all under `prefix` that has `user` among its sources, and count it."""

    async def sweep(self, now: float) -> None:
        """Delete what has expired. A serving process does so by itself."""


class Lease(Protocol):
    """The right to work on one partition's chats."""

    @property
    def partition(self) -> str: ...

    @property
    def transient(self) -> bool:
        """It ends with this process, and nobody will take it over."""

    @property
    def drain_seconds(self) -> float:
        """Once its work is cancelled: how long turns that are under way may go on, while a successor waits."""

    def fence(self, batch: Batch) -> None:
        """Make the batch fail with `Conflict` if someone else has taken the lease."""


class Leases(Protocol):
    def partition(self, chat: Chat) -> str:
        """A command that works beside a running bot keeps its chats in a partition of its own."""

    async def hold(self, work: Callable[[Lease], Awaitable[None]]) -> None:
        """Run `work` for each lease that this process holds or gains, and cancel it when that is lost."""


class Draining(Protocol):
    async def drain(self) -> None:
        """Hand work over to other processes. It is called as this one stops, while all its parts still run.

        It keeps a deadline of its own.
        """
