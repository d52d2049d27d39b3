"""What a plugin stores, and the batches in which it writes."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import msgspec

from hubbub.schemas.codec import encode
from hubbub.schemas.scopes import Provenance

if TYPE_CHECKING:
    from hubbub.schemas.store import Store

T = TypeVar("T")
Key = tuple[str, ...]

ABSENT = 0
"""The version of a record that does not exist."""


@dataclass(frozen=True)
class Namespace:
    """One plugin's data. `migrations[n]` stages the writes that turn format `n` into `n + 1`."""

    name: str
    version: int = 1
    migrations: Mapping[int, Callable[["Store", "Batch"], Awaitable[None]]] = field(default_factory=dict)


@dataclass(frozen=True)
class _Collection(Generic[T]):
    namespace: str
    name: str
    kind: type[T]
    _: KW_ONLY
    personal: bool = False
    """It holds people's content: each write needs a provenance, and each read an audience."""


class Table(_Collection[T]):
    """Versioned records, one for each key."""


class Log(_Collection[T]):
    """A sequence of entries for each key. Entries can be removed, so it also serves as a queue."""


class Write(msgspec.Struct, frozen=True):
    """One staged change, as a store reads it. No `data` is a removal, and no `position` in a log an append."""

    collection: Table[Any] | Log[Any]
    key: Key
    data: bytes | None = None
    position: int = 0
    provenance: Provenance | None = None
    due: float | None = None
    expires: float | None = None


class Batch:
    """Writes that commit together or not at all, across namespaces."""

    def __init__(self) -> None:
        self.writes: list[Write] = []
        self.conditions: list[tuple[Table[Any], Key, int]] = []
        self.callbacks: list[Callable[[], object]] = []

    def put(
        self,
        table: Table[T],
        key: Key,
        value: T,
        *,
        provenance: Provenance | None = None,
        due: float | None = None,
        expires: float | None = None,
    ) -> None:
        """`Store.due` finds the record from the time `due`. The store deletes it some time after `expires`."""
        self._stage(Write(table, key, encode(value), 0, provenance, due, expires))

    def delete(self, table: Table[Any], key: Key) -> None:
        self._stage(Write(table, key))

    def append(
        self, log: Log[T], key: Key, value: T, *, provenance: Provenance | None = None, expires: float | None = None
    ) -> None:
        self._stage(Write(log, key, encode(value), 0, provenance, None, expires))

    def rewrite(
        self,
        log: Log[T],
        key: Key,
        position: int,
        value: T,
        *,
        provenance: Provenance | None = None,
        expires: float | None = None,
    ) -> None:
        self._stage(Write(log, key, encode(value), position, provenance, None, expires))

    def remove(self, log: Log[Any], key: Key, position: int) -> None:
        self._stage(Write(log, key, position=position))

    def expect(self, table: Table[Any], key: Key, version: int) -> None:
        """Commit only if the record still has this version, which may be `ABSENT`."""
        self.conditions.append((table, _checked(key), version))

    def after_commit(self, callback: Callable[[], object]) -> None:
        """Call back once the batch is stored, as to wake whoever works on what it holds."""
        self.callbacks.append(callback)

    def extend(self, other: "Batch") -> Self:
        self.writes += other.writes
        self.conditions += other.conditions
        self.callbacks += other.callbacks
        return self

    def _stage(self, write: Write) -> None:
        _checked(write.key)
        if write.collection.personal and write.data is not None and write.provenance is None:
            raise ValueError(f"{write.collection.name} holds people's content: pass `provenance`")
        self.writes.append(write)


def _checked(key: Key) -> Key:
    """A bad key fails here, in its plugin, and not later in a commit that it shares with others."""
    try:
        if isinstance(key, tuple):
            "".join(key).encode()
            return key
    except TypeError:
        pass
    raise TypeError(f"a key is a tuple of strings, not {key!r}")
