"""An agent's books, which several processes may keep at once."""

import random
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TypeVar

import trio
from msgspec.structs import replace

from hubbub.kernel import Agent, Instance
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.models.spending.records import (
    CHARGES,
    HOLDS,
    NAMESPACE,
    NOTHING,
    TOTALS,
    Account,
    Amount,
    Charge,
    Hold,
)
from hubbub.plugins.models.spending.settings import Config
from hubbub.schemas import ABSENT, Batch, Clock, Conflict, Store, StoreError, new_id

T = TypeVar("T")

FOLD_CHARGES = 256
HOLD_SECONDS = 60  # how long a hold outlives its process
RENEW_SECONDS = 20
SAVE_SECONDS = 5


@dataclass
class Page:
    """The books at one version, and the changes that are to follow it."""

    store: Store
    agent: str
    holds: dict[str, Hold]
    added: dict[tuple[str, Account], Amount] = field(default_factory=dict)
    opened: list[str] = field(default_factory=list)

    async def spent(self, day: str, account: Account) -> Amount:
        stored = await self.store.get(TOTALS, (self.agent, day, *account))
        return (stored.value if stored else NOTHING) + self.added.get((day, account), NOTHING)

    def held(self, day: str, account: Account) -> Amount:
        charges = (hold.charge for hold in self.holds.values() if hold.charge.day == day)
        return sum((c.amount * share for c in charges for payer, share in c.shares if payer == account), NOTHING)

    def add(self, charge: Charge, amount: Amount) -> None:
        for account, share in charge.shares if amount != NOTHING else ():
            self.added[charge.day, account] = self.added.get((charge.day, account), NOTHING) + amount * share

    def reserve(self, hold: Hold) -> str:
        self.opened.append(ticket := new_id())
        self.holds[ticket] = hold
        return ticket


class Ledger:
    """A call under no cap appends a charge, and reads nothing. All else goes through `transact`."""

    def __init__(
        self, config: Config, instance: Instance, agent: Agent, store: Store, clock: Clock, nursery: trio.Nursery
    ) -> None:
        self._log, self._store, self._clock = instance.log, store, clock
        self._nursery: trio.Nursery | None = nursery  # until it closes
        self._agent, self._key, self._keep_seconds = agent.id, (agent.id,), (config.keep_days + 1) * DAY
        self._lock = trio.StrictFIFOLock()
        self._ours: dict[str, Hold] = {}
        self._ended: dict[str, Amount] = {}  # what some of ours cost in the end, until that is stored
        self._carried: list[Charge] = []
        self._renewing = False
        self.currency, self.unfolded = config.currency, 0
        self.freed = trio.Event()
        """Set, and replaced, when a hold goes."""

    def stage(self, batch: Batch, charge: Charge) -> None:
        charges, self._carried = [*self._carried, charge], []
        for each in charges:
            batch.append(CHARGES, self._key, each, expires=self._clock.now() + self._keep_seconds)
            batch.after_commit(self._count)

    def carry(self, charge: Charge) -> None:
        """For a charge that has no batch: it goes with the next that has, or else with the next renewal."""
        self._carried.append(charge)
        self._keep_renewing()

    async def settle(self, ticket: str, amount: Amount) -> None:
        self._ended[ticket] = amount
        await self._despite_trouble(self._catch_up)

    async def close(self) -> None:
        self._nursery = None
        await self._store_carried()
        if self._ended or self.unfolded >= FOLD_CHARGES:
            await self._despite_trouble(self._catch_up)

    async def totals(self, day: str) -> Mapping[Account, Amount]:
        await self._catch_up()
        found: dict[Account, Amount] = {}
        after = None
        while rows := await self._store.scan(TOTALS, (self._agent, day), after=after, limit=1000):
            found |= {(row.key[2], row.key[3]): row.value for row in rows}  # type: ignore[misc]
            after = rows[-1].key
        return found

    async def transact(self, work: Callable[[Page], Awaitable[T]]) -> T:
        """Bring the books up to date, let `work` see and change them, and store both or start over."""
        await self._store_carried()
        async with self._lock:
            while True:
                stored, batch, ended = await self._store.get(HOLDS, self._key), Batch(), dict(self._ended)
                before = stored.value if stored else {}
                page = Page(self._store, self._agent, dict(before))
                charges = await self._store.read(CHARGES, self._key, limit=2 * FOLD_CHARGES)
                for entry in charges:
                    page.add(entry.value, entry.value.amount)
                    batch.remove(CHARGES, self._key, entry.version)
                self._release(page, ended)
                done = [await work(page)] if len(charges) < 2 * FOLD_CHARGES else []
                if charges or page.added or page.holds != before:
                    batch.expect(HOLDS, self._key, stored.version if stored else ABSENT)
                    try:
                        await self._write(page, batch)
                    except Conflict:
                        await trio.sleep(random.uniform(0, 0.01))
                        continue
                self._note(page, ended, freed=bool(before.keys() - page.holds.keys()))
                if done:
                    return done[0]

    def _release(self, page: Page, ended: Mapping[str, Amount]) -> None:
        now = self._clock.now()
        for ticket, amount in ended.items():
            hold = self._ours[ticket]  # if it is gone, another process took us for dead, and charged its prompt
            page.add(hold.charge, amount if page.holds.pop(ticket, None) else amount - hold.prompt)
        for ticket, hold in list(page.holds.items()):
            if ticket in self._ours:
                if hold.until - now <= HOLD_SECONDS - RENEW_SECONDS / 2:
                    page.holds[ticket] = replace(hold, until=now + HOLD_SECONDS)
            elif hold.until <= now:
                page.add(page.holds.pop(ticket).charge, hold.prompt)

    async def _write(self, page: Page, batch: Batch) -> None:
        now = self._clock.now()
        for ticket in page.opened:
            page.holds[ticket] = replace(page.holds[ticket], until=now + HOLD_SECONDS)
        batch.put(HOLDS, self._key, page.holds)
        for day, account in page.added:
            total = await page.spent(day, account)
            batch.put(TOTALS, (self._agent, day, *account), total, expires=now + self._keep_seconds)
        await self._store.commit(batch, durable=False)

    def _note(self, page: Page, ended: Mapping[str, Amount], freed: bool) -> None:
        for ticket in ended:
            del self._ours[ticket], self._ended[ticket]
        self._ours |= {ticket: page.holds[ticket] for ticket in page.opened}
        self.unfolded = 0
        if freed:
            self.freed.set()
            self.freed = trio.Event()
        if self._ours:
            self._keep_renewing()

    def _keep_renewing(self) -> None:
        if not self._renewing and self._nursery:
            self._renewing = True
            self._nursery.start_soon(self._renew)

    def _count(self) -> None:
        self.unfolded += 1
        if self.unfolded >= FOLD_CHARGES and self._nursery:
            self.unfolded = 0
            self._nursery.start_soon(self._despite_trouble, self._catch_up)

    async def _renew(self) -> None:
        while self._ours or self._carried:
            await trio.sleep(RENEW_SECONDS)
            await self._store_carried()
            if self._ours:
                await self._despite_trouble(self._catch_up)
        self._renewing = False

    async def _store_carried(self) -> None:
        if self._carried:
            self.stage(batch := Batch(), self._carried.pop())
            await self._despite_trouble(lambda: self._store.commit(batch, durable=False))

    async def _catch_up(self) -> None:
        async def nothing_more(_: Page) -> None: ...

        await self.transact(nothing_more)

    async def _despite_trouble(self, write: Callable[[], Awaitable[object]]) -> None:
        """The money is spent by now, so neither a cancellation nor a full disk may undo the call."""
        with trio.move_on_after(SAVE_SECONDS, shield=True):
            try:
                await write()
            except StoreError as error:
                self._log.error("cannot store what was spent", extra={"error": error})


@asynccontextmanager
async def open_ledger(
    config: Config, instance: Instance, agent: Agent, store: Store, clock: Clock, nursery: trio.Nursery
) -> AsyncIterator[Ledger]:
    await store.open(NAMESPACE)
    ledger = Ledger(config, instance, agent, store, clock, nursery)
    ledger.unfolded = len(await store.read(CHARGES, (agent.id,), limit=FOLD_CHARGES))  # short runs add up too
    try:
        yield ledger
    finally:
        await ledger.close()
