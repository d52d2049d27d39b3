"""A fake chat that has attachments, which it moves over the bus as a real adapter does."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from io import BytesIO

import PIL.Image
import trio

from hubbub.contrib.testing import FakeChat
from hubbub.kernel import Instance
from hubbub.plugins.adapters.common.transfers import Transfers
from hubbub.schemas import AttachmentError, Bus, Capabilities, Media

KINDS = ("image", "audio", "video", "file", "sticker")


def picture(size=(40, 30), colour="red", kind="PNG", **options):
    PIL.Image.new("RGB", size, colour).save(saved := BytesIO(), kind, **options)
    return saved.getvalue()


class MediaChat(FakeChat):
    def __init__(self, media=KINDS, **more):
        super().__init__(Capabilities(quotes=True, mentions=True, private_chat="{id}", media=media, **more))
        self.contents, self.fetched, self.delay = {}, [], 0

    def holding(self, kind, data, name="", **fields):
        """A segment, for whose content the adapter can be asked."""
        self.contents[ref := f"ref{len(self.contents)}"] = data
        return kind(name=name, ref=ref, **fields)

    async def received(self):
        """Each medium that the bot has sent, with its content."""
        media = [segment for sent in self.sent for segment in sent.segments if isinstance(segment, Media)]
        return [(each.kind, each.name, await self.transfers.read(each)) for each in media]

    @asynccontextmanager
    async def connected(self, bus: Bus, instance: Instance) -> AsyncIterator[FakeChat]:
        async def fetch(request):
            self.fetched.append(request.media.ref)
            await trio.sleep(self.delay)
            if request.media.ref not in self.contents:
                raise AttachmentError("the platform answered 404 for it")
            return self.contents[request.media.ref]

        self.transfers = Transfers(bus, f"adapter.{instance.id}")
        async with super().connected(bus, instance), self.transfers.serving(fetch):
            yield self
