"""One lane's place of work: the services and the lease that its messages and turns are handled with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from hubbub.kernel import Agent, Extensions, Instance
from hubbub.plugins.conversation.common import Shift, commit_patiently
from hubbub.plugins.conversation.turns.archive import Archive
from hubbub.plugins.conversation.turns.gathering import Gatherings
from hubbub.plugins.conversation.turns.history import History
from hubbub.plugins.conversation.turns.records import open_key
from hubbub.plugins.conversation.turns.settings import Config
from hubbub.plugins.conversation.turns.slots import Slots
from hubbub.plugins.conversation.turns.waits import Waits
from hubbub.schemas import (
    Addressee,
    Advisor,
    Batch,
    Brain,
    Bundler,
    Bus,
    Clock,
    Fate,
    Inbox,
    Key,
    Lane,
    Message,
    Outbox,
    ReplyPolicy,
    Store,
    TurnChanged,
    TurnState,
)


@dataclass
class Needs:
    config: Config
    instance: Instance
    agent: Agent
    extensions: Extensions
    peers: Sequence[Extensions]
    store: Store
    inbox: Inbox
    outbox: Outbox
    bundler: Bundler | None
    policy: ReplyPolicy
    brain: Brain
    advisor: Advisor | None
    gatherings: Gatherings
    archive: Archive
    history: History
    waits: Waits
    bus: Bus
    clock: Clock

    @cached_property
    def slots(self) -> Slots:
        return Slots(self.config.max_running, self.config.max_running_per_chat)


@dataclass(frozen=True)
class Desk:
    needs: Needs
    shift: Shift
    lane: Lane
    since: float
    """When this process took over the lane's partition."""
    wake: Callable[[Lane], None]

    @property
    def key(self) -> Key:
        return open_key(self.lane, self.shift.lease.partition)

    def lane_of(self, sender_id: str) -> Lane:
        return replace(self.lane, sender_id=sender_id)

    def is_stale(self, message: Message) -> bool:
        """Only time without a running bot counts, and not time spent behind other turns."""
        away = max(self.since, message.received) - min(message.time or message.received, message.received)
        return away > self.needs.config.stale_seconds and not message.chat.private and message.origin == "message"

    async def commit(self, batch: Batch, *, durable: bool = True) -> None:
        self.shift.lease.fence(batch)
        await commit_patiently(self.needs.store, batch, durable=durable)

    def settle(self, batch: Batch, messages: Sequence[Message], fate: Fate) -> Batch:
        for message in messages:
            self.needs.inbox.settle(batch, self.lane.agent, message, fate)
        return batch

    async def pass_over(self, messages: Sequence[Message], fate: Fate, batch: Batch | None = None) -> None:
        """Settle messages that get no turn. No flush: after a power cut they are simply judged again."""
        await self.commit(self.settle(batch or Batch(), messages, fate), durable=False)

    def announce(self, state: TurnState, turn_id: str, cause: Message, **details: Any) -> None:
        lane = self.lane
        event = TurnChanged(
            correlation_id=turn_id,
            causation_id=cause.id,
            agent=lane.agent,
            chat=lane.chat,
            sender_id=lane.sender_id,
            state=state,
            **details,
        )
        self.needs.bus.emit(f"turn.{lane.agent}.{state}", event)


def addressees(messages: Sequence[Message]) -> tuple[Addressee, ...]:
    last = {message.sender.id: message for message in messages if message.origin != "proactive"}.values()
    return tuple(
        Addressee(sender_id=m.sender.id, name=m.sender.name, message_id=m.id if m.origin == "message" else "")
        for m in last
    )
