"""A request to send, as one call of Discord's API."""

import hashlib
from dataclasses import dataclass
from typing import Any

from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.calls import CallFailed, file_name
from hubbub.plugins.adapters.common.payloads import parse
from hubbub.plugins.adapters.common.recent import Recent
from hubbub.plugins.adapters.discord.api import Api, Upload
from hubbub.plugins.adapters.discord.config import Config
from hubbub.plugins.adapters.discord.content import write_body
from hubbub.plugins.adapters.discord.objects import Identified
from hubbub.schemas import Media, Quote, Receipt, SendRequest, Sticker

MAX_NONCE = 25
SUPPRESS_EMBEDS = 1 << 2


@dataclass
class Messenger:
    config: Config
    api: Api
    link: Link

    def __post_init__(self) -> None:
        self._private: Recent[str, str] = Recent(10_000)  # each user's channel

    async def send(self, request: SendRequest) -> Receipt:
        try:
            return Receipt(status="sent", message_id=await self._perform(request, await self._channel(request)))
        except CallFailed as failed:
            return failed.receipt

    async def _channel(self, request: SendRequest) -> str:
        if (user := request.chat_id.removeprefix("user:")) == request.chat_id:
            return _snowflake(request.thread or request.chat_id)
        if known := self._private.get(user):
            return known
        opened = await self.api.get(Identified, "POST /users/@me/channels", body={"recipient_id": _snowflake(user)})
        return self._private.put(user, opened.id)

    async def _perform(self, request: SendRequest, channel: str) -> str:
        if request.operation == "send":
            return await self._create(request, channel)
        if request.operation == "typing":
            await self.api.call("POST /channels/{}/typing", channel)
            return ""
        target = _snowflake(request.target_id)
        if request.operation == "edit":
            await self.api.call("PATCH /channels/{}/messages/{}", channel, target, body=write_body(request))
        elif request.operation == "delete":
            await self.api.call("DELETE /channels/{}/messages/{}", channel, target)
        else:
            await self.api.call("PUT /channels/{}/messages/{}/reactions/{}/@me", channel, target, request.reaction)
        return target

    async def _create(self, request: SendRequest, channel: str) -> str:
        """The nonce is the same on every retry, and Discord answers a repeat with the message that it has."""
        nonce = hashlib.sha256(f"{channel}/{request.part_id}".encode()).hexdigest()[:MAX_NONCE]
        body = write_body(request) | {"nonce": nonce, "enforce_nonce": True}
        if not self.config.link_previews:
            body["flags"] = SUPPRESS_EMBEDS
        file = None
        for segment in request.segments:
            if isinstance(segment, Quote) and segment.message_id.isdecimal():  # a press is no message
                body["message_reference"] = {"message_id": segment.message_id, "fail_if_not_exists": False}
            elif isinstance(segment, Media):
                file = await self._attach(segment, body)
        answer = await self.api.call("POST /channels/{}/messages", channel, body=body, file=file)
        try:
            return parse(answer, Identified).id
        except ValueError:
            raise CallFailed(Receipt(status="unknown", reason="Discord's answer names no message")) from None

    async def _attach(self, media: Media, body: dict[str, Any]) -> Upload | None:
        if isinstance(media, Sticker) and media.ref.isdecimal():
            body["sticker_ids"] = [media.ref]
            return None
        body["attachments"] = [{"id": 0, "filename": (name := file_name(media))}]
        return name, await self.link.attachments.read(media), media.media_type or "application/octet-stream"


def _snowflake(given: str) -> str:
    if not given.isdecimal():
        raise CallFailed(Receipt(status="rejected", reason=f"{given!r} is no id of Discord's"))
    return given
