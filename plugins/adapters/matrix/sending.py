"""Each request as a call to the homeserver, and its answer as a receipt."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field

import httpx2
import trio

from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.recent import Recent
from hubbub.plugins.adapters.common.web import failure
from hubbub.plugins.adapters.matrix.client import Client, MatrixError
from hubbub.plugins.adapters.matrix.config import USER_ID, Config
from hubbub.plugins.adapters.matrix.outbound import placed, replacing, worded
from hubbub.plugins.adapters.matrix.rooms import Rooms
from hubbub.plugins.adapters.matrix.wire import Json, text
from hubbub.schemas import Media, Receipt, SendRequest, Sticker

TYPING_MS = 8000  # it is renewed while a turn thinks, and nothing ends it if the turn says nothing
UNTYPING_SECONDS = 2


def transaction_id(name: str) -> str:
    """The same on each retry, after a restart too, so the homeserver sends a part once."""
    return hashlib.sha256(name.encode()).hexdigest()


@dataclass
class Sending:
    config: Config
    client: Client
    rooms: Rooms
    link: Link
    _typing: Recent[str, bool] = field(default_factory=lambda: Recent(1024))
    _uploads: Recent[str, str] = field(default_factory=lambda: Recent(256))

    async def send(self, request: SendRequest) -> Receipt:
        try:
            room = request.chat_id
            if USER_ID.fullmatch(room):
                find = self.rooms.private_with if request.operation == "send" else self.rooms.newest_with
                if not (room := await find(room)):
                    return Receipt(status="rejected", reason=f"there is no private room with {request.chat_id}")
            elif request.private and not await self.rooms.partner(room):
                return Receipt(status="rejected", reason="it was for a private chat, and the room is no longer one")
            if (await self.rooms.look_up(room)).encrypted:
                return Receipt(status="rejected", reason=f"{room} is encrypted, and this adapter cannot write there")
            return Receipt(status="sent", message_id=text(await self._perform(request, room), "event_id"))
        except httpx2.HTTPError as error:
            return failure(error)
        except MatrixError as error:
            if error.code == "M_DUPLICATE_ANNOTATION":
                return Receipt(status="sent")
            if error.final:
                return Receipt(status="rejected", reason=str(error))
            # A proxy's error may hide a success, but the transaction id makes a retry safe.
            return Receipt(
                status="retry" if error.passing else "unknown", retry_after=error.retry_after, reason=str(error)
            )

    async def _perform(self, request: SendRequest, room: str) -> Json:
        transaction, target = transaction_id(request.part_id), request.target_id
        if request.operation == "typing":
            return await self._type(room, self._typing.put(room, True))
        if request.operation == "delete":
            return await self.client.call("PUT", "rooms", room, "redact", target, transaction, body={})
        kind, content = await self._content(request)
        answer = await self.client.call("PUT", "rooms", room, "send", kind, transaction, body=content)
        if self._typing.get(room):
            self._typing.forget(room)
            with suppress(httpx2.HTTPError, MatrixError), trio.move_on_after(UNTYPING_SECONDS):
                await self._type(room, False)
        return answer

    async def _content(self, request: SendRequest) -> tuple[str, Json]:
        if request.operation == "react":
            relation = {"rel_type": "m.annotation", "event_id": request.target_id, "key": request.reaction}
            return "m.reaction", {"m.relates_to": relation}
        if media := next((segment for segment in request.segments if isinstance(segment, Media)), None):
            content = placed(await self._uploaded(media, request.part_id), request)
            if isinstance(media, Sticker):
                return "m.sticker", content
            return "m.room.message", content | {"msgtype": f"m.{media.kind}"}
        content = worded(request, "m.notice" if self.config.notices else "m.text")
        edit = request.operation == "edit"
        return "m.room.message", replacing(content, request.target_id) if edit else placed(content, request)

    async def _uploaded(self, media: Media, part_id: str) -> Json:
        name, info = media.name or media.kind, {"mimetype": media.media_type, "size": media.size}
        url = media.ref if media.ref.startswith("mxc://") and not media.hash else self._uploads.get(part_id)
        if not url:
            data = await self.link.attachments.read(media)
            url = self._uploads.put(part_id, await self.client.upload(data, name, media.media_type))
        return {"body": name, "url": url, "info": {k: v for k, v in info.items() if v}, "m.mentions": {}}

    async def _type(self, room: str, typing: bool) -> Json:
        body = {"typing": typing, "timeout": TYPING_MS}
        return await self.client.call("PUT", "rooms", room, "typing", self.client.user_id, body=body)
