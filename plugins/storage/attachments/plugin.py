"""The `attachments` plugin, which `media` enables. Content is fetched when a turn first needs it, and not before."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from weakref import WeakValueDictionary

import trio

from hubbub.kernel import Manifest, hookimpl
from hubbub.plugins.storage.attachments.blobs import Blobs, Config, open_blobs
from hubbub.schemas import (
    CHUNK_BYTES,
    AttachmentError,
    Attachments,
    Batch,
    Bus,
    BusTimeout,
    BusUnavailable,
    Chunk,
    Download,
    Erasable,
    Fetch,
    Key,
    Media,
    Message,
    Table,
    Upload,
    Uploaded,
    encode,
    new_id,
)

FETCH_SECONDS = 60

FETCHED = Table("attachments", "fetched", str)  # (adapter, a digest of the segment and its chat): the content's hash


@dataclass
class Shelf(Erasable):
    blobs: Blobs
    bus: Bus

    def __post_init__(self) -> None:
        self._reading = WeakValueDictionary[Key, trio.Lock]()

    @property
    def max_bytes(self) -> int:
        return self.blobs.config.max_bytes

    async def read(self, media: Media, message: Message) -> bytes:
        key = message.chat.adapter, sha256(encode([media, message.chat.id])).hexdigest()
        async with self._reading.setdefault(key, trio.Lock()):  # so that several agents cause one fetch
            return await self._read(key, media, message)

    async def _read(self, key: Key, media: Media, message: Message) -> bytes:
        blobs, adapter, most = self.blobs, message.chat.adapter, self.max_bytes
        known = await blobs.store.get(FETCHED, key)
        for digest in filter(None, [media.hash, known.value if known else ""]):
            with suppress(AttachmentError):
                return await blobs.whole(adapter, digest)
        if not media.ref and not media.url:
            raise AttachmentError("its content is not kept")
        if (media.size or 0) > most:
            raise AttachmentError(f"it is larger than the limit of {most:,} bytes")
        request = Fetch(media=media, chat_id=message.chat.id, sender_id=message.sender.id, max_bytes=most)
        try:
            answer = await self.bus.request(f"adapter.{adapter}.fetch", request, Uploaded, FETCH_SECONDS)
        except (BusUnavailable, BusTimeout):
            raise AttachmentError("its platform did not hand it over") from None
        if answer.error:
            raise AttachmentError(answer.error[:200])
        batch = Batch()
        batch.put(FETCHED, key, answer.hash, expires=blobs.expiry())
        await blobs.store.commit(batch, durable=False)
        return await blobs.whole(adapter, answer.hash)

    async def keep(self, data: bytes, adapter: str, users: tuple[str, ...]) -> str:
        upload = adapter, new_id()
        for offset in reversed(range(0, len(data), CHUNK_BYTES)):  # so one that is too large stores nothing
            await self.blobs.add_chunk(upload, offset, data[offset : offset + CHUNK_BYTES])
        return await self.blobs.finish(upload, len(data), users)

    async def erase(self, user: str) -> int:
        return await self.blobs.erase(user)

    async def take(self, subject: str, chunk: Upload) -> Uploaded:
        adapter = subject.split(".")[1]
        upload, users = (adapter, chunk.upload_id), [f"{adapter}:{chunk.sender_id}"] * bool(chunk.sender_id)
        try:
            await self.blobs.add_chunk(upload, chunk.offset, chunk.data)
            return Uploaded(
                hash=await self.blobs.finish(upload, chunk.offset + len(chunk.data), users) if chunk.last else ""
            )
        except AttachmentError as error:
            return Uploaded(error=str(error))

    async def give(self, subject: str, request: Download) -> Chunk:
        try:
            data, size = await self.blobs.chunk(subject.split(".")[1], request.hash, request.offset)
        except AttachmentError as error:
            return Chunk(error=str(error))
        return Chunk(data=data, size=size)


@asynccontextmanager
async def open_attachments(shelf: Shelf, bus: Bus) -> AsyncIterator[Attachments]:
    async with (
        bus.respond("adapter.*.upload", Upload, shelf.take),
        bus.respond("adapter.*.download", Download, shelf.give),
    ):
        yield shelf


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config)


@hookimpl
def services() -> list[object]:
    return [open_blobs, Shelf, open_attachments]
