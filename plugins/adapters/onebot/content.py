"""Getting the content of an inbound medium. A path that the OneBot program names is never opened."""

import base64
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from hubbub.plugins.adapters.onebot.adapter import CallFailed, OneBot
from hubbub.plugins.adapters.onebot.config import Config
from hubbub.plugins.adapters.onebot.forwards import read_forward
from hubbub.plugins.adapters.onebot.frames import number, table, text
from hubbub.plugins.adapters.onebot.segments import FORWARD
from hubbub.schemas import AttachmentError, Audio, Fetch, File, Image, Sticker

Way = Callable[[], Awaitable[bytes]]


@dataclass(frozen=True)
class Content:
    config: Config
    adapter: OneBot

    async def fetch(self, request: Fetch) -> bytes:
        """Addresses expire, so the OneBot program is asked for a new one. The first failure is the one that is told."""
        failures = []
        for way in self._ways(request):
            try:
                return await way()
            except (AttachmentError, CallFailed) as error:
                failures.append(str(error))
        raise AttachmentError(failures[0] if failures else "QQ gives no content for it")

    def _ways(self, request: Fetch) -> list[Way]:
        media, ask = request.media, partial(partial, self._ask, request)
        linked: list[Way] = [partial(self._download, request, media.url)] * bool(media.url)
        if isinstance(media, File) and media.ref.startswith(FORWARD):
            return [partial(self._forward, media.ref)]
        if media.ref in ("", media.url) or media.ref.startswith(("face:", "mface:")):
            return linked
        if isinstance(media, Audio):  # the address gives SILK, which no transcriber reads
            return [ask("get_record", file=media.ref, out_format="mp3"), *linked]
        if isinstance(media, Image | Sticker):
            return [*linked, ask("get_image", file=media.ref)]
        if not isinstance(media, File):
            return linked
        kind, _, chat = request.chat_id.partition(":")
        place = {"group_id" if kind == "group" else "user_id": int(number(chat) or 0)}
        fits = media.size is not None and media.size < self.config.max_frame_bytes // 2  # or it ends the connection
        renewed = ask("get_group_file_url" if kind == "group" else "get_private_file_url", file_id=media.ref, **place)
        return [*linked, renewed, *[ask("get_file", file=media.ref)] * fits]

    async def _forward(self, ref: str) -> bytes:
        return (await read_forward(self.adapter, ref)).encode()

    async def _ask(self, request: Fetch, action: str, **params: Any) -> bytes:
        answer = table(await self.adapter.call(action, **params))
        with suppress(ValueError):
            if data := base64.b64decode(text(answer.get("base64"))):
                return data
        return await self._download(request, text(answer.get("url")))

    async def _download(self, request: Fetch, url: str) -> bytes:
        from hubbub.plugins.adapters.onebot.downloads import download_media

        trusted, by_number = self.config.media_hosts, isinstance(request.media, File)
        return await download_media(url, request.max_bytes, trusted, by_number=by_number)
