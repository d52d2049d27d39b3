"""The `console` plugin: the adapter behind `hubbub chat` and `hubbub ask`, which enable it by themselves."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import PurePath

import trio
from msgspec.structs import replace

from hubbub.kernel import Instance, Manifest, hookimpl
from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.console.screen import Screen, writing
from hubbub.schemas import (
    Bus,
    Capabilities,
    Chat,
    Clock,
    HubbubError,
    Media,
    PhaseChanged,
    Receipt,
    Sender,
    SendRequest,
    Text,
    plain_text,
)

OWNER = Sender(id="owner", name="owner")
FRAME_SECONDS = 0.05

_ARROWS = {"tool": "→", "tool_result": "←"}


@dataclass(frozen=True)
class Terminal:
    instance: Instance
    bus: Bus
    clock: Clock

    def chat(self, name: str) -> Chat:
        return Chat(adapter=self.instance.id, id=name, private=True)

    @asynccontextmanager
    async def showing(self, screen: Screen) -> AsyncIterator[Link]:
        """Be an adapter whose platform is `screen`."""
        capabilities = Capabilities(
            platform="a terminal",
            operations=("send", "edit", "delete"),
            edit_interval_seconds=FRAME_SECONDS if screen.streams else None,
            private_drafts=True,
            paced=False,
            media=("image", "audio", "video", "file", "sticker"),
        )

        using_tools = False

        def show(request: SendRequest) -> None:
            if request.draft:
                screen.draft("" if using_tools else plain_text(request.segments))
            elif request.operation != "delete":  # only drafts are deleted, and they go when the turn ends
                screen.say(plain_text(request.segments), final=request.final)

        async def send(request: SendRequest) -> Receipt:
            if request.segments and isinstance(media := request.segments[0], Media):
                request = replace(
                    request, segments=(Text(f"[{media.kind}: {await self._saved(media, link)}]"),), final=False
                )
            try:
                with writing():
                    show(request)
            except (HubbubError, BrokenPipeError) as error:
                nursery.start_soon(_fail, error)  # raised here, it would only make the queue try again
            return Receipt(status="sent", message_id=request.target_id or request.id)

        async def progress(_: str, event: PhaseChanged) -> None:
            nonlocal using_tools
            if using_tools := event.phase in _ARROWS:
                screen.draft("")
                screen.note(f"{_ARROWS[event.phase]} {event.detail}")

        link = Link(self.bus, self.clock, self.instance, capabilities)
        async with (
            trio.open_nursery() as nursery,
            link.open(send),
            self.bus.subscribe("phase.>", PhaseChanged, progress),
        ):
            link.report(connected=True)
            yield link

    async def _saved(self, media: Media, link: Link) -> str:
        """Where it now is."""
        if not media.hash:
            return media.url or media.name
        path = trio.Path(self.instance.data_dir, "received", f"{media.hash[:8]}-{PurePath(media.name).name}")
        try:
            await path.parent.mkdir(parents=True, exist_ok=True)
            await path.write_bytes(await link.attachments.read(media))
        except OSError as error:
            return f"{media.name}, which could not be saved: {error.strerror}"
        return str(path)


async def _fail(error: Exception) -> None:
    raise error


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process")


@hookimpl
def services() -> list[object]:
    return [Terminal]
