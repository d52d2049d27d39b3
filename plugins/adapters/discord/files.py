"""Downloads of attachments, from Discord's own hosts and with no token."""

import re
from dataclasses import dataclass

import httpx2

from hubbub.plugins.adapters.common.calls import CallFailed, origin
from hubbub.plugins.adapters.common.web import download
from hubbub.plugins.adapters.discord.api import Api
from hubbub.plugins.adapters.discord.config import Config
from hubbub.plugins.adapters.discord.objects import Message
from hubbub.schemas import AttachmentError, Fetch

HOSTS = "https://cdn.discordapp.com", "https://media.discordapp.net"


@dataclass(frozen=True)
class Files:
    config: Config
    api: Api
    client: httpx2.AsyncClient

    async def fetch(self, request: Fetch) -> bytes:
        """An attachment's address expires, and its message then gives a new one."""
        try:
            return await self._download(request.media.url, request.max_bytes)
        except AttachmentError:
            ref = re.fullmatch(r"([0-9]+)/([0-9]+)/([0-9]+)", request.media.ref)
            if not ref or (url := await self._renewed(*ref.groups())) == request.media.url:
                raise
        return await self._download(url, request.max_bytes)

    async def _renewed(self, channel: str, message_id: str, attachment: str) -> str:
        try:
            message = await self.api.get(Message, "GET /channels/{}/messages/{}", channel, message_id)
        except CallFailed as failed:
            raise AttachmentError(str(failed)) from None
        for content in (message, *(snapshot.message for snapshot in message.message_snapshots)):
            for each in content.attachments:
                if each.id == attachment:
                    return each.url
        raise AttachmentError("it was removed from its message")

    async def _download(self, url: str, max_bytes: int) -> bytes:
        if origin(url) not in (*HOSTS, origin(self.config.api_url)):
            raise AttachmentError("Discord does not host it as a file")
        return await download(self.client, url, max_bytes)
