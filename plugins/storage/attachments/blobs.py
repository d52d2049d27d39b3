"""Content in the store, in chunks. So it is wherever the store is, and expires and is erased as all else does."""

import hashlib
import math
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import trio
from pydantic import PositiveFloat, PositiveInt

from hubbub.kernel import Settings
from hubbub.plugins.common.spans import DAY
from hubbub.schemas import (
    OPERATOR,
    AttachmentError,
    Batch,
    Clock,
    Key,
    Namespace,
    Provenance,
    Scope,
    Store,
    Stored,
    Table,
    Value,
)

PAGE = 500
GONE = "it has expired, or was erased"


class Config(Settings):
    max_bytes: PositiveInt = 50 * 2**20
    max_total_bytes: PositiveInt = 2 * 2**30
    keep_days: PositiveFloat = 7


class Blob(Value, frozen=True):
    upload: tuple[str, ...]
    """Under which its chunks are."""
    offsets: tuple[int, ...]
    size: int


NAMESPACE = Namespace("attachments")
CHUNKS = Table("attachments", "chunks", bytes)  # (adapter, upload, offset)
BLOBS = Table("attachments", "blobs", Blob)  # (adapter, hash), due when it expires
OWNED = Table("attachments", "owned", bool, personal=True)  # (user, adapter, hash)


@dataclass
class Blobs:
    """Each adapter has its own, so a hash opens nothing to an adapter that was not meant to see it."""

    config: Config
    store: Store
    clock: Clock
    _room: float = -math.inf
    """What may be added before the total is counted again."""
    _counting: trio.Lock = field(default_factory=trio.Lock)

    async def add_chunk(self, upload: Key, offset: int, data: bytes) -> None:
        if offset + len(data) > (most := min(self.config.max_bytes, self.config.max_total_bytes)):
            await self._discard(upload)
            raise AttachmentError(f"it is larger than the limit of {most:,} bytes")
        batch = Batch()
        batch.put(CHUNKS, _at(upload, offset), data, expires=self.expiry())
        await self.store.commit(batch, durable=False)

    async def _discard(self, upload: Key) -> None:
        while chunks := await self.store.scan(CHUNKS, upload, limit=8):
            batch = Batch()
            for chunk in chunks:
                batch.delete(CHUNKS, chunk.key)
            await self.store.commit(batch, durable=False)

    async def finish(self, upload: Key, size: int, users: Sequence[str]) -> str:
        """Give an upload its hash. The same content again takes the place of the old, and so is kept for longer."""
        digest, offsets, read = hashlib.sha256(), list[int](), 0
        while read < size:
            if not (chunk := await self.store.get(CHUNKS, _at(upload, read))) or not chunk.value:
                raise AttachmentError(f"the upload has no chunk at {read}")
            offsets.append(read)
            digest.update(chunk.value[: size - read])
            read += len(chunk.value)
            await trio.lowlevel.checkpoint()
        key, batch, expiry = (upload[0], digest.hexdigest()), Batch(), self.expiry()
        async with self._counting:
            if (old := await self.store.get(BLOBS, key)) and old.value.upload != upload:
                _remove(batch, old)
            await self._make_room(batch, 0 if old else size)
            batch.put(BLOBS, key, Blob(upload, tuple(offsets), size), due=expiry, expires=expiry)
            for user in users:
                batch.put(
                    OWNED, (user, *key), True, provenance=Provenance(Scope("user", user), (user,)), expires=expiry
                )
            await self.store.commit(batch)
        return key[1]

    async def chunk(self, adapter: str, digest: str, offset: int) -> tuple[bytes, int]:
        """From `offset` to the end of its chunk, and the size of the whole."""
        stored = await self.store.get(BLOBS, (adapter, digest))
        if not stored or (stored.due or 0) <= self.clock.now():
            raise AttachmentError(GONE)
        if offset >= (blob := stored.value).size:
            return b"", blob.size
        start = max(each for each in blob.offsets if each <= offset)
        if chunk := await self.store.get(CHUNKS, _at(blob.upload, start)):
            return chunk.value[offset - start : blob.size - start], blob.size
        if await self.store.get(BLOBS, stored.key) == stored:
            raise AttachmentError(GONE)
        return await self.chunk(adapter, digest, offset)  # the same content has just taken its place

    async def whole(self, adapter: str, digest: str) -> bytes:
        data, size = bytearray(), 1
        while len(data) < size:
            piece, size = await self.chunk(adapter, digest, len(data))
            data += piece
            await trio.lowlevel.checkpoint()
        return bytes(data)

    async def erase(self, user: str) -> int:
        """If someone else sent the same content, their adapter is asked for it again."""
        count = 0
        while page := await self.store.scan(OWNED, (user,), limit=PAGE, audience=OPERATOR):
            batch = Batch()
            for owned in page[1:]:  # the first is left for `erase`, which overwrites what was deleted
                batch.delete(OWNED, owned.key)
            for owned in page:
                if stored := await self.store.get(BLOBS, owned.key[1:]):
                    _remove(batch, stored)
            await self.store.commit(batch)
            count += len(page) - 1 + await self.store.erase(OWNED, page[0].key, user)
        return count

    async def _make_room(self, batch: Batch, size: int) -> None:
        """The oldest go first."""
        self._room -= size
        if self._room < 0:
            kept = await self.store.due(BLOBS, (), math.inf, limit=2**31)
            self._room = self.config.max_total_bytes - size - sum(stored.value.size for stored in kept)
            goal = self.config.max_total_bytes // 20 if self._room < 0 else 0  # so that counting stays rare
            for stored in kept:
                if self._room < goal:
                    _remove(batch, stored)
                    self._room += stored.value.size

    def expiry(self) -> float:
        return self.clock.now() + self.config.keep_days * DAY


def _at(upload: Key, offset: int) -> Key:
    return *upload, str(offset)


def _remove(batch: Batch, stored: Stored[Blob]) -> None:
    batch.delete(BLOBS, stored.key)
    for offset in stored.value.offsets:
        batch.delete(CHUNKS, _at(stored.value.upload, offset))


@asynccontextmanager
async def open_blobs(config: Config, store: Store, clock: Clock) -> AsyncIterator[Blobs]:
    await store.open(NAMESPACE)
    yield Blobs(config, store, clock)
