"""A turn's record and steps: what is stored, what is not yet, and the commits between the two."""

from collections.abc import Sequence
from typing import Literal

import trio
from msgspec.structs import replace

from hubbub.plugins.conversation.common import DAY
from hubbub.plugins.conversation.turns.desk import Desk
from hubbub.plugins.conversation.turns.records import OPEN, STEPS, TURNS, Open
from hubbub.schemas import Batch, Outcome, Provenance, Step, TurnRecord, Usage


class Ledger:
    """A turn is first written when it has something to lose. Until then, its bundle in the inbox stands for it."""

    def __init__(self, desk: Desk, record: TurnRecord, steps: Sequence[Step] = (), opened: Open | None = None) -> None:
        self.record = record
        self.steps = {step.path: step for step in steps}
        self.waits = list(opened.waits if opened else ())
        self.provenance = Provenance.derived(message.provenance for message in record.messages)
        self.staged: list[Batch] = []
        self._desk = desk
        self._stored_steps = dict(self.steps)
        self._is_open = opened is not None
        self._saving = trio.StrictFIFOLock()

    async def save(
        self, state: Literal["running", "suspended", "ended"], last: Batch | None = None, outcome: Outcome | None = None
    ) -> None:
        """One commit. If it is cancelled, all stays staged for the next."""
        async with self._saving:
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
        expires = desk.needs.clock.now() + desk.needs.config.keep_days * DAY if ended else None
        batch.put(TURNS, key, record, provenance=self.provenance, expires=expires)
        for path, step in steps.items():
            if ended or self._stored_steps.get(path) is not step:  # at the end, each gets its expiry
                batch.put(STEPS, (*key, path), step, provenance=self.provenance, expires=expires)
        for path in self._stored_steps.keys() - steps.keys():
            batch.delete(STEPS, (*key, path))
        if not ended:
            positions = tuple(message.position for message in record.messages)
            batch.put(OPEN, desk.key, Open(record.id, positions, tuple(self.waits)))
        elif self._is_open:
            batch.delete(OPEN, desk.key)
            for wait in self.waits:
                desk.needs.waits.clear(batch, wait, desk.shift.lease.partition)
