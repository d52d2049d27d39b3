"""What both APIs do with a message: hand it to an agent, and follow it until the agent has had its say."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import trio
from msgspec.structs import replace

from hubbub.kernel import Agent, ByAgent, Everywhere, Instance
from hubbub.plugins.adapters.common import Link
from hubbub.plugins.common.wire import Refusal
from hubbub.schemas import (
    ApiCall,
    Attachments,
    Audio,
    Bus,
    BusRejected,
    BusUnavailable,
    Capabilities,
    Chat,
    Clock,
    Fate,
    File,
    Image,
    Inbound,
    Inbox,
    Lane,
    Media,
    Outbox,
    Segment,
    Sender,
    TurnArchive,
    TurnRecord,
    Turns,
    Video,
)

CAPABILITIES = Capabilities(
    operations=("send", "edit", "delete"),
    edit_interval_seconds=0.05,
    paced=False,
    buttons=True,
    media=("image", "audio", "video", "file", "sticker"),
    private_chat="{id}",
)
MAX_FILES = 32
POLL_SECONDS = 0.05
MAX_QUEUED = 2000

_KINDS: dict[str, type[Image | Audio | Video]] = {"image": Image, "audio": Audio, "video": Video}


@dataclass(frozen=True)
class Upload:
    name: str
    media_type: str
    data: bytes


@dataclass
class Desk:
    """Messages and replies cross the bus. When a turn is over, it learns from the agents' services."""

    instance: Instance
    bus: Bus
    clock: Clock
    everyone: Sequence[Agent]
    inboxes: Sequence[Inbox]
    outboxes: Sequence[Outbox]
    shelves: Sequence[Attachments]
    engines: ByAgent[Turns]
    archives: Everywhere[TurnArchive]

    @cached_property
    def link(self) -> Link:
        return Link(self.bus, self.clock, self.instance, CAPABILITIES)

    @cached_property
    def agents(self) -> dict[str, Agent]:
        return {agent.name: agent for agent in self.everyone if self.instance.id in agent.plugins}

    def chat(self, user: str, conversation: str) -> Chat:
        return Chat(adapter=self.instance.id, id=user, thread=conversation, private=True)

    async def segment(self, upload: Upload, user: str, *, keep: bool = True) -> Media:
        """Where nothing stores attachments, it is only named. Raises `AttachmentError`."""
        kind = _KINDS.get(upload.media_type.partition("/")[0], File)
        named = kind(name=upload.name[:255], media_type=upload.media_type[:255], size=len(upload.data))
        if not keep or not self.shelves:
            return named
        return replace(named, hash=await self.link.attachments.store(upload.data, user))

    async def submit(self, lane: Lane, message_id: str, segments: Sequence[Segment], call: ApiCall) -> None:
        """Returns once it is durable. Raises `Refusal`."""
        event = Inbound(
            chat_id=lane.chat.id,
            thread=lane.chat.thread,
            message_id=message_id,
            sender=Sender(id=lane.sender_id, name=lane.sender_id),
            segments=tuple(segments),
            private=True,
            standalone=True,
            for_agent=lane.agent,
            api_call=call,
        )
        try:
            await self.bus.publish(f"adapter.{self.instance.id}.in", [event])  # the link would only log a rejection
        except BusRejected as error:
            raise Refusal(413, "too_large", f"The message was refused: {error}.") from None
        except BusUnavailable:
            await self.link.receive(event)
            await self.link.flush()

    async def follow(self, lane: Lane, message_id: str) -> Fate | None:
        """Wait until the lane rests, and all that it said is delivered. None: its turn waits for a person."""
        await self._arrival(lane, message_id)
        await self._rest(lane)
        if not await self.fate(lane, message_id):  # over NATS, it can be seen in the store before its lane wakes
            await trio.sleep(POLL_SECONDS)
            await self._rest(lane)
        for outbox in self.outboxes:
            await outbox.flush(lane.chat)
        return await self.fate(lane, message_id)

    async def cancel(self, lane: Lane, message_id: str) -> None:
        await self._arrival(lane, message_id)
        for engine in self.engines.get(lane.agent, ()):
            await engine.cancel(lane.chat, lane.sender_id)

    async def fate(self, lane: Lane, message_id: str) -> Fate | None:
        fates = [await inbox.fate(lane.agent, lane.chat, message_id) for inbox in self.inboxes]
        return next(filter(None, fates), None)

    async def record(self, turn_id: str) -> TurnRecord | None:
        return next(filter(None, [await archive.get(turn_id) for archive in self.archives if turn_id]), None)

    async def _arrival(self, lane: Lane, message_id: str) -> None:
        while not await self.fate(lane, message_id):
            for inbox in self.inboxes:
                if any(message.id == message_id for message in await inbox.pending(lane, 0, MAX_QUEUED)):
                    return
            await trio.sleep(POLL_SECONDS)

    async def _rest(self, lane: Lane) -> None:
        for engine in self.engines.get(lane.agent, ()):
            await engine.idle(lane.chat, lane.sender_id)
