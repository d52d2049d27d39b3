"""The `console` plugin: the adapter behind `hubbub chat` and `hubbub ask`, which enable it by themselves."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from hubbub.kernel import Instance, Manifest, hookimpl
from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.console.screen import Screen
from hubbub.schemas import Bus, Capabilities, Chat, Clock, PhaseChanged, Receipt, Sender, SendRequest, plain_text

OWNER = Sender(id="owner", name="owner")
FRAME_SECONDS = 0.05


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
            operations=("send", "edit", "delete"),
            edit_interval_seconds=FRAME_SECONDS if screen.streams else None,
            private_drafts=True,
            paced=False,
        )

        async def send(request: SendRequest) -> Receipt:
            if request.operation == "delete":
                screen.clear()
            elif request.draft:
                screen.draft(plain_text(request.segments))
            else:
                screen.say(plain_text(request.segments), final=request.final)
            return Receipt(status="sent", message_id=request.target_id or request.id)

        async def progress(_: str, event: PhaseChanged) -> None:
            if event.phase == "tool":
                screen.note(f"→ {event.detail}")
            elif event.phase == "tool_result":
                screen.note(f"← {event.detail}")

        link = Link(self.bus, self.clock, self.instance, capabilities)
        async with link.open(send), self.bus.subscribe("phase.>", PhaseChanged, progress):
            link.report(connected=True)
            try:
                yield link
            finally:
                screen.clear()


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process")


@hookimpl
def services() -> list[object]:
    return [Terminal]
