"""The dead letters: keeping them, and sending one again when an operator asks."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import trio

from hubbub.kernel import Instance
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.conversation.common import Shifts
from hubbub.plugins.conversation.send_queue.records import DEAD, DeadLetter, Queued
from hubbub.plugins.conversation.send_queue.settings import Config
from hubbub.schemas import OPERATOR, Batch, Clock, InputError, Leases, Part, Receipt, Store, Stored

POLL_SECONDS = 1


async def all_letters(store: Store) -> list[Stored[DeadLetter]]:
    """The oldest first."""
    found: list[Stored[DeadLetter]] = []
    while page := await store.scan(DEAD, after=found[-1].key if found else None, limit=1000, audience=OPERATOR):
        found += page
    return sorted(found, key=_age)


async def settle(store: Store, letter: Stored[DeadLetter], *, retry: bool) -> None:
    """Ask for it to be sent again, or discard it."""
    batch = Batch()
    batch.expect(DEAD, letter.key, letter.version)  # the bot may have just taken it
    if retry:  # due at the time of its death, so that several keep their order
        batch.put(DEAD, letter.key, letter.value, provenance=letter.provenance, due=letter.value.time)
    else:
        batch.delete(DEAD, letter.key)
    if await store.commit_each([batch]) == [None]:
        raise InputError(f"the dead letter {letter.key[0]} has just changed. List them again.")


def _age(letter: Stored[DeadLetter]) -> tuple[float, int, int]:
    return letter.value.time, letter.version, letter.value.place


@dataclass
class DeadLetters:
    config: Config
    instance: Instance
    store: Store
    leases: Leases
    clock: Clock

    def __post_init__(self) -> None:
        self._kept = trio.Event()

    def keep(self, batch: Batch, part: Part, receipt: Receipt, *, shaped: bool) -> None:
        now, code = self.clock.now(), hashlib.blake2s(part.id.encode(), digest_size=6).hexdigest()
        letter, expires = DeadLetter(part, receipt, now, shaped, len(batch.writes)), now + self.config.keep_days * DAY
        batch.put(DEAD, (code,), letter, provenance=part.provenance, expires=expires)
        batch.after_commit(lambda: self._kept.set())
        details = {"letter": code, "chat": part.chat.id, "reason": receipt.reason or receipt.status}
        self.instance.log.error("gave up a send; see `hubbub outbox`", extra=details)

    async def watch(self, shifts: Shifts, enqueue: Callable[[Batch, Queued], None]) -> None:
        """Queue each letter that is asked for. A lone process with no dead letters polls nothing."""
        while True:
            self._kept = trio.Event()
            if not self.instance.clustered and not await self.store.scan(DEAD, limit=1, audience=OPERATOR):
                await self._kept.wait()
            await trio.sleep(POLL_SECONDS)
            asked_for = await self.store.due(DEAD, (), self.clock.now(), limit=1000, audience=OPERATOR)
            for found in sorted(asked_for, key=_age):
                if shift := shifts.held.get(self.leases.partition(found.value.part.chat)):
                    batch = shift.batch()
                    batch.expect(DEAD, found.key, found.version)
                    batch.delete(DEAD, found.key)
                    enqueue(batch, Queued(found.value.part, self.clock.now(), shaped=found.value.shaped))
                    await self.store.commit_each([batch])
