"""The `playground` plugin, which `dashboard` enables: an adapter whose people are all played by the operator."""

from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import trio
from msgspec.structs import replace

from hubbub.kernel import After, Instance, Manifest, hookimpl
from hubbub.plugins.adapters.common import Link
from hubbub.plugins.common.operating import Happening, Playground, Remark
from hubbub.schemas import (
    Bus,
    Button,
    Capabilities,
    Chat,
    Clock,
    Inbound,
    Inbox,
    Mention,
    MessageSettled,
    PhaseChanged,
    Receipt,
    Sender,
    SendRequest,
    Text,
    TurnChanged,
    new_id,
    plain_text,
)

BOT = "bot"
KEPT = 1000
LONGEST = 20_000

CAPABILITIES = Capabilities(
    operations=("send", "edit", "delete"),
    edit_interval_seconds=0.1,
    private_drafts=True,
    paced=False,
    markdown=False,
    buttons=True,
    private_chat="private:{id}",
)


class Stage:
    """It keeps the latest happenings in memory. What was said is stored as any chat's messages are."""

    def __init__(self, link: Link, instance: Instance, clock: Clock) -> None:
        self._link, self._adapter, self._clock = link, instance.id, clock
        self._log: deque[Happening] = deque(maxlen=KEPT)
        self._number = int(clock.now() * 1000)  # so that a browser's cursor outlives a restart
        self._more = trio.Event()

    async def say(self, remark: Remark) -> None:
        event = Inbound(
            chat_id=f"private:{remark.person}" if remark.private else remark.room,
            message_id=new_id(),
            sender=Sender(id=remark.person, name=remark.person),
            segments=(*[Mention(BOT)] * remark.mention, Text(remark.text)),
            private=remark.private,
            bot_id=BOT,
            for_agent=remark.agent,
        )
        text, called = remark.text[:LONGEST], "mention" * remark.mention
        self._note(
            Happening(
                id=event.message_id, kind="said", chat=event.chat_id, person=remark.person, text=text, detail=called
            )
        )
        await self._link.receive(event)
        await self._link.flush()

    async def since(self, number: int, seconds: float) -> tuple[int, Sequence[Happening]]:
        with trio.move_on_after(seconds):
            while self._number == number:
                await self._more.wait()
        return self._number, [each for each in self._log if each.number > number]

    async def send(self, request: SendRequest) -> Receipt:
        happening = Happening(
            id=request.target_id or request.id,
            kind="deleted" if request.operation == "delete" else "reply",
            chat=request.chat_id,
            text=plain_text(request.segments)[:LONGEST],
            draft=request.draft,
            buttons=tuple((each.label, each.text) for each in request.segments if isinstance(each, Button)),
            turn_id=request.correlation_id,
        )
        if earlier := next((each for each in self._log if each.id == request.target_id), None):
            self._log.remove(earlier)
        self._note(happening)
        return Receipt(status="sent", message_id=happening.id)

    async def hear_state(self, _: str, event: TurnChanged) -> None:
        state = Happening(
            id=event.id, kind="state", chat="", person=event.sender_id, text=event.state, about=event.causation_id
        )
        self._observe(event.chat, replace(state, agent=event.agent, turn_id=event.correlation_id))

    async def hear_phase(self, _: str, event: PhaseChanged) -> None:
        phase = Happening(id=event.id, kind="phase", chat="", text=event.phase, detail=event.detail[:LONGEST])
        self._observe(event.chat, replace(phase, agent=event.agent, turn_id=event.correlation_id))

    async def hear_fate(self, _: str, event: MessageSettled) -> None:
        fate = Happening(id=event.id, kind="fate", chat="", about=event.message_id, fate=event.fate)
        self._observe(event.chat, replace(fate, agent=event.agent, turn_id=event.fate.turn_id))

    def _observe(self, chat: Chat, happening: Happening) -> None:
        if chat.adapter == self._adapter:
            self._note(replace(happening, chat=chat.id))

    def _note(self, happening: Happening) -> None:
        self._number += 1
        self._log.append(replace(happening, number=self._number, time=self._clock.now()))
        self._more.set()
        self._more = trio.Event()


@asynccontextmanager
async def playground(instance: Instance, bus: Bus, clock: Clock, _: After[Inbox]) -> AsyncIterator[Playground]:
    stage = Stage(link := Link(bus, clock, instance, CAPABILITIES), instance, clock)
    if not instance.serving:
        yield stage
        return
    async with (
        link.open(stage.send),
        bus.subscribe("turn.>", TurnChanged, stage.hear_state),
        bus.subscribe("phase.>", PhaseChanged, stage.hear_phase),
        bus.subscribe("settled.>", MessageSettled, stage.hear_fate),
    ):
        link.report(connected=True)
        yield stage


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", gateway=True)


@hookimpl
def services() -> list[object]:
    return [playground]
