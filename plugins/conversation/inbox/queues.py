"""Committing each event once, and queueing it for every agent on its adapter."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace
from pydantic import PositiveFloat, PositiveInt

from hubbub.kernel import Agent, Instance, Settings
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.conversation.common import all_keys
from hubbub.plugins.conversation.common.api_calls import admitted
from hubbub.schemas import (
    ABSENT,
    OPERATOR,
    ApiCall,
    Audience,
    Batch,
    Bus,
    Chat,
    Clock,
    Event,
    Fate,
    Inbound,
    InputError,
    Key,
    Lane,
    Leases,
    Log,
    Message,
    MessageSettled,
    Namespace,
    Part,
    Provenance,
    Sender,
    Store,
    Table,
    dead_letter,
    encode,
    new_id,
)

QUEUED = "cluster.inbox"

NAMESPACE = Namespace("inbox")
SEEN = Table("inbox", "seen", bool)  # (adapter, chat, message, sender): QQ's ids are hashes, and do collide
OURS = Table("inbox", "ours", str)  # (adapter, chat, message): the agent that wrote it
AMENDED = Table(
    "inbox", "amended", str
)  # (adapter, chat, message, editor or ""): the thread of its last edit or recall
SPOKE = Table("inbox", "spoke", float)  # (adapter, chat, thread): when one of our agents last did, in a group
OWNERS = Table("inbox", "owners", bool, personal=True)  # (adapter, chat, user): an owner has spoken there
SAID = Log("inbox", "said", Message, personal=True)  # (adapter, chat, thread)
PENDING = Log("inbox", "pending", Message, personal=True)  # (agent, partition, adapter, chat, thread, sender)
FATES = Table("inbox", "fates", Fate)  # (agent, adapter, chat, message)


class Queued(Event, frozen=True, kw_only=True):
    """Tells the other processes of a cluster, of which one holds the lane's chat."""

    lane: Lane
    process: str


class Config(Settings):
    max_text_bytes: PositiveInt = 2**20
    remember_days: PositiveFloat = 30
    keep_days: PositiveFloat | None = None


@dataclass
class StoredInbox:
    config: Config
    instance: Instance
    agents: Sequence[Agent]
    store: Store
    leases: Leases
    bus: Bus
    clock: Clock

    def __post_init__(self) -> None:
        self._watchers: dict[str, Callable[[Lane], None]] = {}
        self._process = new_id()

    async def accept(self, events: Sequence[tuple[str, Inbound]]) -> None:
        """Commit 1. A duplicate fails its batch's condition, and an echo of our own output gets no batch."""
        batches = []
        for subject, event in events:
            adapter = subject.split(".")[1]
            if agents := [agent.id for agent in self.agents if {adapter, self.instance.id} <= {*agent.plugins}]:
                message = _message(adapter, event, self.clock.now())
                if not (agents := [agent for agent in agents if event.for_agent in ("", agent)]):
                    self.bus.emit(
                        *dead_letter(subject, encode(event), "`for_agent` is no agent that lists the adapter")
                    )
                elif event.bot_id not in ("", event.sender.id) or not await self.author(message.chat, message.id):
                    batches.append(self._admission(message, event.api_call if event.private else None, agents))
            else:
                self.instance.log.warning("dropped a message: no agent lists its adapter", extra={"adapter": adapter})
                self.bus.emit(*dead_letter(subject, encode(event), f"no agent lists an adapter with the id {adapter}"))
        if batches:
            await self.store.commit_each(batches)

    def _admission(self, message: Message, call: ApiCall | None, agents: list[str]) -> Batch:
        batch = Batch()
        batch.expect(SEEN, key := (*_identity(message.chat, message.id), message.sender.id), ABSENT)
        batch.put(SEEN, key, True, expires=self._forget_at())
        if message.kind == "message" and any(message.user in agent.members["owner"] for agent in self.agents):
            batch.put(OWNERS, _identity(message.chat, message.user), True, provenance=message.provenance)
        excess = self._excess(message)
        try:
            asking = _asking(message, admitted(call, self.config.max_text_bytes)) if call else message
        except ValueError as error:
            excess = str(error)
        if excess:
            self.instance.log.warning("refused a message", extra={"chat": message.chat.id, "reason": excess})
            self._record(batch, replace(message, segments=()), message.provenance)
            for agent in agents:
                self._note_fate(batch, agent, message, Fate(status="failed", reason=excess))
        else:
            self._record(batch, message, message.provenance)
            for agent in agents:
                self._queue_for(batch, agent, asking)
        return batch

    def _excess(self, message: Message) -> str:
        size, limit = len(message.text.encode()), self.config.max_text_bytes
        return f"the text has {size:,} bytes, and the inbox's max_text_bytes is {limit:,}" if size > limit else ""

    def _record(self, batch: Batch, message: Message, provenance: Provenance) -> None:
        batch.append(SAID, message.chat.key, message, provenance=provenance, expires=self._expiry(message))
        if message.target_id and message.kind in ("edit", "recall"):
            key = *_identity(message.chat, message.target_id), message.sender.id if message.kind == "edit" else ""
            batch.put(AMENDED, key, message.chat.thread, expires=self._forget_at())

    def _expiry(self, message: Message) -> float | None:
        return self.config.keep_days and message.received + self.config.keep_days * DAY

    @contextmanager
    def watch(self, agent: str, wake: Callable[[Lane], None]) -> Iterator[None]:
        self._watchers[agent] = wake
        try:
            yield
        finally:
            del self._watchers[agent]

    async def lanes(self, agent: str, partition: str) -> Sequence[Lane]:
        return [
            Lane(agent, entry.value.chat, entry.value.sender.id)
            async for key in all_keys(self.store, PENDING, (agent, partition))
            for entry in await self.store.read(PENDING, key, limit=1, audience=OPERATOR)
        ]

    async def pending(self, lane: Lane, after: int, limit: int) -> Sequence[Message]:
        entries = await self.store.read(PENDING, self._queue(lane), after=after, limit=limit, audience=OPERATOR)
        return [replace(entry.value, position=entry.version) for entry in entries]

    def enqueue(self, batch: Batch, agent: str, message: Message) -> None:
        if excess := self._excess(message):
            raise InputError(excess)
        self._queue_for(batch, agent, replace(message, received=self.clock.now()))

    def _queue_for(self, batch: Batch, agent: str, message: Message) -> None:
        lane = Lane(agent, message.chat, message.sender.id)
        batch.append(PENDING, self._queue(lane), message, provenance=message.provenance)
        batch.after_commit(partial(self._wake, lane))

    def settle(self, batch: Batch, agent: str, message: Message, fate: Fate) -> None:
        batch.remove(PENDING, self._queue(Lane(agent, message.chat, message.sender.id)), message.position)
        self._note_fate(batch, agent, message, fate)

    def amend(self, batch: Batch, agent: str, message: Message) -> None:
        queue = self._queue(Lane(agent, message.chat, message.sender.id))
        batch.rewrite(PENDING, queue, message.position, message, provenance=message.provenance)

    def redact(self, batch: Batch, message: Message) -> None:
        key, position = message.chat.key, message.position
        if message.segments:
            message = replace(message, api_call=None, output_schema=None)
            batch.rewrite(SAID, key, position, message, provenance=message.provenance, expires=self._expiry(message))
        else:
            batch.remove(SAID, key, position)

    def _note_fate(self, batch: Batch, agent: str, message: Message, fate: Fate) -> None:
        batch.put(FATES, (agent, *_identity(message.chat, message.id)), fate, expires=self._forget_at())
        event = MessageSettled(
            correlation_id=fate.turn_id,
            causation_id=message.id,
            agent=agent,
            chat=message.chat,
            message_id=message.id,
            fate=fate,
        )
        batch.after_commit(partial(self.bus.emit, f"settled.{agent}.{fate.status}", event))

    async def fate(self, agent: str, chat: Chat, message_id: str) -> Fate | None:
        found = await self.store.get(FATES, (agent, *_identity(chat, message_id)))
        return found.value if found else None

    async def recent(self, chat: Chat, audience: Audience, before: int | None, limit: int) -> Sequence[Message]:
        entries = await self.store.read(SAID, chat.key, before=before, limit=limit, reverse=True, audience=audience)
        standing: dict[str, Message] = {}
        for entry in reversed(entries):
            message = replace(entry.value, position=entry.version)
            target = standing.get(message.target_id)
            if message.kind == "message":
                standing[message.id] = message
            elif target and message.kind == "recall":
                del standing[target.id]
            elif (
                target
                and message.kind == "edit"
                and (target.sender.id, target.agent) == (message.sender.id, message.agent)
            ):
                standing[target.id] = replace(target, segments=message.segments)
        return list(standing.values())

    async def find(self, chat: Chat, audience: Audience, message_id: str) -> Message | None:
        """A record's version is the position of the entry that was committed with it."""
        store, identity = self.store, _identity(chat, message_id)
        heard, ours = await store.scan(SEEN, identity), await store.get(OURS, identity)
        if not (position := max([ours.version if ours else 0, *(mark.version for mark in heard)])):
            return None
        gone = Message(id=message_id, chat=chat, sender=Sender(id=""))
        found = await self._at(chat, audience, position) or await self._at(replace(chat, thread=""), audience, position)
        if not found or found.id != message_id:
            return gone
        for mark in await store.scan(AMENDED, identity):
            if mark.version > position and mark.key[3] == "":
                return gone
            if mark.version > position and mark.key[3] == found.sender.id:
                edit = await self._at(replace(chat, thread=mark.value), audience, mark.version)
                found = replace(found, segments=edit.segments if edit else ())
        return found

    async def _at(self, chat: Chat, audience: Audience, position: int) -> Message | None:
        entries = await self.store.read(SAID, chat.key, after=position - 1, before=position + 1, audience=audience)
        return replace(entries[0].value, position=position) if entries else None

    async def events(self, chat: Chat, audience: Audience, after: int, limit: int) -> Sequence[Message]:
        entries = await self.store.read(SAID, chat.key, after=after, limit=limit, audience=audience)
        return [replace(entry.value, position=entry.version) for entry in entries]

    def note_sent(self, batch: Batch, part: Part, message_id: str) -> None:
        batch.put(OURS, _identity(part.chat, message_id), part.agent, expires=self._forget_at())
        if part.draft:
            return
        now = self.clock.now()
        message = Message(
            id=message_id,
            chat=part.chat,
            sender=Sender(id="", name=part.agent, is_bot=True),
            segments=part.segments,
            kind="recall" if part.operation == "delete" else "message",
            target_id=message_id if part.operation == "delete" else "",
            time=now,
            received=now,
            agent=part.agent,
            addressees=tuple(addressee.sender_id for addressee in part.addressees),
            notice=not part.turn_id,
        )
        self._record(batch, message, part.provenance)
        if not part.chat.private:
            batch.put(SPOKE, part.chat.key, now, expires=self._forget_at())

    async def spoke_at(self, chat: Chat) -> float | None:
        found = await self.store.get(SPOKE, chat.key)
        return found.value if found else None

    async def owner_spoke(self, chat: Chat, user: str) -> bool:
        return bool(await self.store.get(OWNERS, _identity(chat, user), audience=OPERATOR))

    async def chats(self, name: str = "", *, after: Key | None = None, limit: int | None = None) -> Sequence[Chat]:
        prefix = name.partition(":")[::2] if name else ()
        if limit is None:
            keys = [key async for key in all_keys(self.store, SAID, prefix, after)]
        else:
            keys = await self.store.keys(SAID, prefix, after=after, limit=limit)
        return [
            first.value.chat for key in keys for first in await self.store.read(SAID, key, limit=1, audience=OPERATOR)
        ]

    async def author(self, chat: Chat, message_id: str) -> str | None:
        found = await self.store.get(OURS, _identity(chat, message_id))
        return found.value if found else None

    def _queue(self, lane: Lane) -> Key:
        return lane.agent, self.leases.partition(lane.chat), *lane.chat.key, lane.sender_id

    def _forget_at(self) -> float:
        return self.clock.now() + self.config.remember_days * DAY

    def _wake(self, lane: Lane) -> None:
        if wake := self._watchers.get(lane.agent):
            wake(lane)
        if self.instance.clustered:
            self.bus.emit(QUEUED, Queued(lane=lane, process=self._process))

    async def hear(self, _: str, event: Queued) -> None:
        if event.process != self._process and (wake := self._watchers.get(event.lane.agent)):
            wake(event.lane)


def _identity(chat: Chat, message_id: str) -> Key:
    return chat.adapter, chat.id, message_id


def _message(adapter: str, event: Inbound, now: float) -> Message:
    """The adapter comes from the subject, and nothing on the wire can claim to be an agent or a task."""
    return Message(
        id=event.message_id,
        chat=Chat(adapter=adapter, id=event.chat_id, thread=event.thread, private=event.private),
        sender=event.sender,
        segments=event.segments,
        kind=event.kind,
        target_id=event.target_id,
        bot_id=event.bot_id,
        bot_name=event.bot_name,
        chat_title=event.chat_title,
        time=event.time or now,
        received=now,
        standalone=event.standalone,
        for_agent=event.for_agent,
    )


def _asking(message: Message, call: ApiCall) -> Message:
    return replace(message, api_call=call, output_schema=call.output_schema, outage_seconds=call.outage_seconds)
