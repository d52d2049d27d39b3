"""A turn's record and steps: what is stored, what is not yet, and the commits between the two."""

from collections.abc import Container, Iterable, Sequence
from functools import partial
from typing import Literal

import trio
from msgspec.structs import replace

from hubbub.plugins.common.spans import DAY
from hubbub.plugins.conversation.turns.desk import Desk
from hubbub.plugins.conversation.turns.records import OPEN, STEPS, TURNS, Open, open_key
from hubbub.schemas import Batch, Exchange, ExecutedCall, Message, Outcome, Provenance, Step, TurnRecord, Usage

State = Literal["running", "suspended", "ended"]

KEPT_CALLS = 8  # of a turn, in the history
KEPT_ARGUMENTS = 200


class Ledger:
    """A turn is first written when it has something to lose. Until then, its bundle in the inbox stands for it."""

    def __init__(self, desk: Desk, record: TurnRecord, steps: Sequence[Step] = (), opened: Open | None = None) -> None:
        merged = len({message.sender.id for message in record.messages}) > 1
        self.record = replace(record, leader=record.leader or desk.lane.sender_id) if merged else record
        self.steps = {step.path: step for step in steps}
        self.waits = list(opened.waits if opened else ())
        self.provenance = Provenance.derived(message.provenance for message in record.messages)
        self.staged: list[Batch] = []
        self._desk = desk
        self._stored_steps = dict(self.steps)
        self._is_open = opened is not None
        self._saving = trio.StrictFIFOLock()

    @property
    def messages(self) -> tuple[Message, ...]:
        """All that it must settle."""
        return *self.record.messages, *self.record.added

    @property
    def senders(self) -> set[str]:
        return {message.sender.id for message in self.record.messages}

    def exchange(self, reply: str) -> Exchange:
        later = sorted((*self.record.added, *self.record.interim), key=lambda message: message.received)
        calls = (
            replace(each, arguments=each.arguments[:KEPT_ARGUMENTS]) for each in self.executed_calls()[-KEPT_CALLS:]
        )
        return Exchange(messages=(*self.record.messages, *later), reply=reply, calls=tuple(calls))

    def executed_calls(self) -> list[ExecutedCall]:
        return [call for step in sorted(self.steps.values(), key=lambda step: step.order) if (call := step.call)]

    def note(self, message: Message) -> None:
        self.record = replace(self.record, interim=(*self.record.interim, message))

    def touch(self) -> None:
        self.record = replace(self.record, touched=True)

    def draw_on(self, users: Iterable[str]) -> None:
        if new := set(users).difference(self.provenance.sources, self.record.drew_on):
            self.record = replace(self.record, drew_on=tuple(sorted(new.union(self.record.drew_on))))

    def outlives(self, sender_id: str) -> bool:
        """Whether it must go on for others, if this sender stops."""
        return self.record.touched and bool(self.senders - {sender_id, *self.record.left})

    async def let_go(self, sender_id: str) -> None:
        self.record = replace(self.record, left=tuple(sorted({sender_id, *self.record.left})))
        await self.save()

    async def suspend(self, awaited: Container[str]) -> None:
        """A wait that this run did not come back to is dropped, or it would wake the turn for ever."""
        batch, desk = Batch(), self._desk
        for key in [key for key in self.waits if key not in awaited]:
            desk.needs.waits.clear(batch, key, desk.shift.lease.partition)
            self.waits.remove(key)
        self.staged.append(batch)
        await self.save("suspended")

    async def save(self, state: State | None = None, last: Batch | None = None, outcome: Outcome | None = None) -> None:
        """One commit. If it is cancelled, all stays staged for the next."""
        async with self._saving:
            if self.record.state == "ended":
                return
            if self._desk.shift.lease.transient:
                await self._desk.needs.archive.sweep()
            state = state or self.record.state
            steps, staged, batch = dict(self.steps), list(self.staged), Batch()
            record = replace(self.record, state=state, usage=sum((step.usage for step in steps.values()), Usage()))
            if outcome:
                record = replace(record, outcome=outcome, ended=self._desk.needs.clock.now())
            for part in (*staged, last or Batch()):
                batch.extend(part)
            self._stage(batch, record, steps)
            await self._desk.commit(batch)
            del self.staged[: len(staged)]
            self.record = replace(self.record, state=state)
            self._stored_steps, self._is_open = steps, state != "ended"

    def _stage(self, batch: Batch, record: TurnRecord, steps: dict[str, Step]) -> None:
        desk, key, ended = self._desk, (record.agent, record.id), record.state == "ended"
        expires: float | None = desk.needs.clock.now() + desk.needs.config.keep_days * DAY
        if expires and not ended:  # if a command is killed, nobody will ever end its turn
            expires = expires + DAY if desk.shift.lease.transient else None
        provenance = self.provenance
        if ended and record.drew_on:  # not before: with its record erased, an open turn would repeat its effects
            provenance = Provenance(provenance.scope, (*provenance.sources, *record.drew_on))
        batch.put(TURNS, key, record, provenance=provenance, expires=expires)
        for path, step in steps.items():
            if ended or self._stored_steps.get(path) is not step:  # at the end, each gets its expiry
                batch.put(STEPS, (*key, path), step, provenance=provenance, expires=expires)
        for path in self._stored_steps.keys() - steps.keys():
            batch.delete(STEPS, (*key, path))
        own = desk.lane.sender_id
        opened = Open(record.id, self._positions(own), tuple(self.waits), followers=tuple(sorted(self.senders - {own})))
        if not ended:
            batch.put(OPEN, desk.key, opened, expires=expires)
            for follower in opened.followers:
                place = open_key(desk.lane_of(follower), desk.shift.lease.partition)
                batch.put(OPEN, place, Open(record.id, self._positions(follower), leader=own), expires=expires)
        elif self._is_open or self.waits:
            _close(desk, batch, opened)

    def _positions(self, sender_id: str) -> tuple[int, ...]:
        return tuple(message.position for message in self.messages if message.sender.id == sender_id)


async def reopened(desk: Desk, opened: Open) -> Ledger | None:
    """None if the turn has been erased with one of its senders. Then its lanes are freed."""
    archive = desk.needs.archive
    if record := await archive.get(opened.turn_id):
        return Ledger(desk, record, await archive.steps(record.id), opened)
    _close(desk, batch := Batch(), opened)
    await desk.commit(batch)
    return None


def _close(desk: Desk, batch: Batch, opened: Open) -> None:
    partition = desk.shift.lease.partition
    batch.delete(OPEN, desk.key)
    for wait in opened.waits:
        desk.needs.waits.clear(batch, wait, partition)
    for lane in map(desk.lane_of, opened.followers):
        batch.delete(OPEN, open_key(lane, partition))
        batch.after_commit(partial(desk.wake, lane))
