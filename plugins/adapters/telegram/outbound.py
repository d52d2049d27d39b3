"""From a request to a call of the Bot API, and from its answer to a receipt."""

import re
from dataclasses import dataclass
from typing import Any

from hubbub.plugins.adapters.common.calls import file_name, is_markdown
from hubbub.plugins.adapters.common.transfers import Transfers
from hubbub.plugins.adapters.telegram.api import Api, CallFailed, Files
from hubbub.plugins.adapters.telegram.config import Config
from hubbub.plugins.adapters.telegram.formatting import MAX_LENGTH, formatted, plain
from hubbub.plugins.adapters.telegram.keyboards import Keyboards
from hubbub.plugins.adapters.telegram.places import Place, Places
from hubbub.plugins.adapters.telegram.wire import GENERAL_TOPIC, Message
from hubbub.schemas import Button, Capabilities, Media, Quote, Receipt, SendRequest, Sticker, StoreError

MAX_PHOTO_BYTES = 10 * 2**20

# Telegram shows these in place. Anything else goes as a document.
_PICTURES = "image/jpeg", "image/png", "image/webp"
_FIELDS = {
    ("sticker", "image/webp"): "sticker",
    ("sticker", "video/webm"): "sticker",
    ("sticker", "application/x-tgsticker"): "sticker",
    ("sticker", "image/png"): "photo",
    ("sticker", "image/jpeg"): "photo",
    **{("image", media_type): "photo" for media_type in _PICTURES},
    **{("audio", f"audio/{name}"): "voice" for name in ("ogg", "opus", "mpeg", "mp4", "x-m4a")},
    ("video", "video/mp4"): "video",
}
_FILE_ID = re.compile(r"[\w-]+")  # in its place, Telegram would also take an address to fetch
_BAD_FORMATTING = re.compile(r"entit|\burl\b|user not found", re.IGNORECASE)
_BAD_MEDIUM = re.compile(r"photo|image|voice|video|sticker|file", re.IGNORECASE)
_ALREADY_SO = re.compile(r"message is not modified|message to delete not found")


def capabilities(config: Config) -> Capabilities:
    return Capabilities(
        platform="Telegram",
        operations=("send", "edit", "delete", "react", "typing"),
        edit_interval_seconds=config.edit_interval_seconds if config.stream else None,
        max_length=MAX_LENGTH,
        length_unit="utf16",
        quotes=True,
        mentions=True,
        buttons=True,
        media=("image", "audio", "video", "file", "sticker"),
        private_chat="{id}",
    )


@dataclass(frozen=True)
class _Call:
    method: str
    params: dict[str, Any]
    files: Files | None = None


@dataclass(frozen=True)
class Outlet:
    config: Config
    api: Api
    places: Places
    keyboards: Keyboards
    attachments: Transfers

    async def send(self, request: SendRequest) -> Receipt:
        try:
            place = await self.places.of_ours(request.chat_id)
            try:
                return await self._send(request, place)
            except CallFailed as error:
                if not error.moved_to:
                    raise
                await self.places.note(place := Place(place.ours, str(error.moved_to)), announced=False)
                return await self._send(request, place)
        except CallFailed as error:
            done = error.code == 400 and _ALREADY_SO.search(str(error))
            return Receipt(status="sent", message_id=request.target_id) if done else error.receipt
        except StoreError as error:
            return Receipt(status="retry", reason=str(error))

    async def _send(self, request: SendRequest, place: Place) -> Receipt:
        if request.thread and not request.thread.isdecimal():
            return Receipt(status="rejected", reason=f"{request.thread!r} is no topic's id")
        if request.operation not in ("send", "typing"):
            return await self._change(request, place)
        general = request.thread == str(GENERAL_TOPIC) and not request.private  # Telegram refuses its id
        topic = int(request.thread) if request.thread and not general else None
        where: dict[str, Any] = {"chat_id": place.theirs, "message_thread_id": topic}
        if request.operation == "typing":
            await self.api.call("sendChatAction", bool, where | {"action": "typing"})
            return Receipt(status="sent")
        quoted = next((place.number(s.message_id) for s in request.segments if isinstance(s, Quote)), None)
        if quoted:
            where["reply_parameters"] = {"message_id": quoted, "allow_sending_without_reply": True}
        if medium := next((segment for segment in request.segments if isinstance(segment, Media)), None):
            sent = await self._either(where, await self._uploads(medium), _BAD_MEDIUM)
        else:
            sent = await self._either(where, self._texts("sendMessage", request), _BAD_FORMATTING)
        if request.correlation_id and any(isinstance(segment, Button) for segment in request.segments):
            await self.keyboards.note(request.correlation_id, place.theirs, sent.message_id)
        return Receipt(status="sent", message_id=place.name(sent.message_id) if sent.message_id else "")

    async def _change(self, request: SendRequest, place: Place) -> Receipt:
        if not (number := place.number(request.target_id)):
            return Receipt(status="rejected", reason=f"{request.target_id!r} is no message in that chat")
        where = {"chat_id": place.theirs, "message_id": number}
        if request.operation == "edit":
            await self._either(where, self._texts("editMessageText", request), _BAD_FORMATTING)
        elif request.operation == "delete":
            await self.api.call("deleteMessage", bool, where)
        else:
            emoji = request.reaction.replace("\N{VARIATION SELECTOR-16}", "")  # Telegram's list has none
            reaction = [{"type": "emoji", "emoji": emoji}] if emoji else []
            await self.api.call("setMessageReaction", bool, {**where, "reaction": reaction})
        return Receipt(status="sent", message_id=request.target_id)

    async def _either(self, where: dict[str, Any], calls: tuple[_Call, _Call], fault: re.Pattern[str]) -> Message:
        """Make the first call or, if Telegram refuses its form, the simpler one. Both go to the same place."""
        best, simple = calls
        try:
            return await self.api.call(best.method, Message, where | best.params, best.files)
        except CallFailed as error:
            if error.code != 400 or not fault.search(str(error)) or simple == best:
                raise
        return await self.api.call(simple.method, Message, where | simple.params, simple.files)

    def _texts(self, method: str, request: SendRequest) -> tuple[_Call, _Call]:
        keys = [{"text": s.label, "callback_data": s.text} for s in request.segments if isinstance(s, Button)]
        rest = {
            "link_preview_options": {"is_disabled": request.draft or not self.config.link_previews},
            "reply_markup": {"inline_keyboard": [keys]} if keys else None,
        }
        markdown = is_markdown(request)
        best, simple = (
            _Call(method, {"text": form.text, "entities": form.entities, **rest})
            for form in (formatted(request.segments, markdown=markdown), plain(request.segments))
        )
        return best, simple

    async def _uploads(self, medium: Media) -> tuple[_Call, _Call]:
        if isinstance(medium, Sticker) and not medium.hash and _FILE_ID.fullmatch(medium.ref):
            return (known := _Call("sendSticker", {"sticker": medium.ref})), known
        data = await self.attachments.read(medium)
        field = _FIELDS.get((medium.kind, medium.media_type.partition(";")[0]), "document")
        if field == "photo" and len(data) > MAX_PHOTO_BYTES:
            field = "document"
        best, simple = (
            _Call(f"send{name.title()}", {}, {name: (file_name(medium), data)}) for name in (field, "document")
        )
        return best, simple
