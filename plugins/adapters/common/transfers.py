"""An adapter's side of attachments: their content crosses the bus in chunks, apart from any message."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

import trio

from hubbub.schemas import (
    CHUNK_BYTES,
    AttachmentError,
    Bus,
    BusTimeout,
    BusUnavailable,
    Chunk,
    Download,
    Fetch,
    Media,
    Upload,
    Uploaded,
    new_id,
)

CHUNK_SECONDS = 15
FETCHES_AT_ONCE = 4


@dataclass(frozen=True)
class Transfers:
    _bus: Bus
    _subject: str

    async def read(self, media: Media) -> bytes:
        """The content of a segment that is to be sent. Call it before the platform, and let its errors pass."""
        if not media.hash:
            raise AttachmentError(f"the {media.kind} has no stored content")
        data = bytearray()
        while True:
            request = Download(hash=media.hash, offset=len(data))
            chunk = await self._bus.request(f"{self._subject}.download", request, Chunk, CHUNK_SECONDS)
            if chunk.error:
                raise AttachmentError(chunk.error)
            data += chunk.data
            if len(data) >= chunk.size or not chunk.data:
                return bytes(data)

    async def store(self, data: bytes, sender_id: str) -> str:
        """The hash for an inbound segment whose content is at hand. Raises `AttachmentError`."""
        name, answer = new_id(), Uploaded()
        for offset in range(0, max(len(data), 1), CHUNK_BYTES):
            end = offset + CHUNK_BYTES
            chunk = Upload(
                upload_id=name, offset=offset, data=data[offset:end], last=end >= len(data), sender_id=sender_id
            )
            try:
                answer = await self._bus.request(f"{self._subject}.upload", chunk, Uploaded, CHUNK_SECONDS)
            except (BusUnavailable, BusTimeout):
                raise AttachmentError("nothing stores attachments just now. Is `media` enabled?") from None
            if answer.error:
                raise AttachmentError(answer.error)
        return answer.hash

    def serving(self, fetch: Callable[[Fetch], Awaitable[bytes]]) -> AbstractAsyncContextManager[None]:
        slots = trio.Semaphore(FETCHES_AT_ONCE)

        async def answer(_: str, request: Fetch) -> Uploaded:
            try:
                async with slots:
                    return Uploaded(hash=await self.store(await fetch(request), request.sender_id))
            except AttachmentError as error:
                return Uploaded(error=str(error))

        return self._bus.respond(f"{self._subject}.fetch", Fetch, answer)
