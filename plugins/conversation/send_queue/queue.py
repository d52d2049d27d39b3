"""The `Outbox`. The queue is the store: each chat that has entries in it gets a task, which works them off."""

from collections import Counter, OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from weakref import WeakValueDictionary

import trio
from msgspec.structs import replace

from hubbub.kernel import Instance
from hubbub.plugins.conversation.common import (
    REMOTE_POLL_SECONDS,
    SWEEP_SECONDS,
    Shifts,
    all_keys,
    commit_patiently,
    keep_trying,
)
from hubbub.plugins.conversation.send_queue.courier import Courier
from hubbub.plugins.conversation.send_queue.dead import DeadLetters
from hubbub.plugins.conversation.send_queue.line import Line, Pace
from hubbub.plugins.conversation.send_queue.order import Entry, belongs, fusion, parts_of
from hubbub.plugins.conversation.send_queue.records import QUEUE, SENT, Queued
from hubbub.plugins.conversation.send_queue.repeats import Repeats
from hubbub.plugins.conversation.send_queue.worker import Worker
from hubbub.schemas import OPERATOR, Batch, Capabilities, Chat, Clock, Key, Lane, Leases, Part, Receipt, Store, new_id

WINDOW = 16
"""How many entries a step looks at, and so how many replies are fused at a time."""
REMEMBERED_DRAFTS = 1024


@dataclass
class SendQueue:
    instance: Instance
    courier: Courier
    worker: Worker
    repeats: Repeats
    dead: DeadLetters
    store: Store
    leases: Leases
    clock: Clock

    def __post_init__(self) -> None:
        self._shifts = Shifts(self.leases)
        self._lines: dict[Key, Line] = {}
        self._paces: WeakValueDictionary[Key, Pace] = WeakValueDictionary()
        self._withdrawing: Counter[Key] = Counter()
        self._drafts: OrderedDict[str, int] = OrderedDict()

    def stage(self, batch: Batch, part: Part) -> None:
        self._enqueue(batch, Queued(part, self.clock.now()))

    async def revise(self, edit: Part) -> Receipt:
        """A draft shows what fits in one message. The rest comes with the final text."""
        if not (draft := await self.store.get(SENT, (edit.target_part,))) or not self.courier.knows(edit.chat):
            return Receipt(status="retry", reason="the draft has not been sent yet")
        segments = self.courier.shaper(edit.chat).pieces(edit)[0].segments
        if self._drafts.get(edit.target_part) == hash(segments):
            return Receipt(status="sent", message_id=draft.value)
        part = replace(edit, id=f"{edit.id}/{new_id()}", target_id=draft.value, segments=segments)
        if (receipt := await self.courier.attempt(part)).status == "sent":
            self._drafts[edit.target_part] = hash(segments)
            if len(self._drafts) > REMEMBERED_DRAFTS:
                self._drafts.popitem(last=False)
        return receipt

    async def show_typing(self, coming: Part) -> None:
        await self.courier.show_typing(coming)

    async def withdraw(self, lane: Lane) -> Sequence[Part]:
        """It waits only for a send of the lane's own that is under way, to learn whether that went out."""
        key = self._key(lane.chat)
        self._withdrawing[key] += 1
        try:
            if line := self._lines.get(key):
                line.wake()
                while any(belongs(part, lane) for part in line.in_hand):
                    await line.put_down.wait()
            batch = shift.batch() if (shift := self._shifts.held.get(key[0])) else Batch()
            unsent = [part for entry in await self._read_all(key) for part in self._take_back(batch, entry, lane)]
            if batch.writes:
                await commit_patiently(self.store, batch)
                if line:
                    line.retry_at = trio.current_time()
            return unsent
        finally:
            self._withdrawing -= Counter([key])
            if line := self._lines.get(key):
                line.wake()

    def _take_back(self, batch: Batch, entry: Entry, lane: Lane) -> list[Part]:
        queued = entry.value
        own = [part for part in parts_of(queued) if belongs(part, lane)]
        others = [part for part in parts_of(queued) if not belongs(part, lane)]
        if not own or (others and queued.begun):  # a fusion that may have gone out must stay as it is
            return []
        if others:
            rest = fusion(others, queued, self.courier.shaper(lane.chat))
            batch.rewrite(QUEUE, entry.key, entry.version, rest, provenance=rest.part.provenance)
        else:
            batch.remove(QUEUE, entry.key, entry.version)
        if queued.part.operation == "edit" and queued.part.target_part and not queued.begun:
            # Its turn has ended, so nobody else would take the unfinished draft away.
            self.stage(batch, replace(queued.part, id=f"{queued.part.id}/undo", operation="delete", segments=()))
        return [] if queued.begun else own

    async def flush(self, chat: Chat) -> None:
        if line := self._lines.get(key := self._key(chat)):
            await line.empty.wait()
        while self.instance.clustered and await self.store.read(QUEUE, key, limit=1, audience=OPERATOR):
            await trio.sleep(REMOTE_POLL_SECONDS)

    def capabilities(self, chat: Chat) -> Capabilities:
        return self.courier.capabilities(chat)

    async def serve(self) -> None:
        async def recover(partition: str) -> None:
            await self.repeats.recover(partition)
            async for key in all_keys(self.store, QUEUE, (partition,)):
                self._wake(key, urgent=True, doubtful=True)

        async with trio.open_nursery() as nursery:
            if self.instance.serving:
                watch = partial(self.dead.watch, self._shifts, self._enqueue)
                nursery.start_soon(keep_trying, watch, self.instance.log, "the watch on dead letters")
            if self.instance.clustered:
                nursery.start_soon(keep_trying, self._sweep, self.instance.log, "the watch on other workers' output")
            await self._shifts.run(recover)
            nursery.cancel_scope.cancel()

    async def _sweep(self) -> None:
        """Output for a chat is seldom staged by another process than its holder, so none sends word of it."""
        while True:
            await trio.sleep(SWEEP_SECONDS / 3)
            async for key in all_keys(self.store, QUEUE, ()):
                if key not in self._lines:
                    self._wake(key, urgent=True)

    def _key(self, chat: Chat) -> Key:
        return self.leases.partition(chat), *chat.key

    def _enqueue(self, batch: Batch, queued: Queued) -> None:
        key = self._key(queued.part.chat)
        batch.append(QUEUE, key, queued, provenance=queued.part.provenance)
        batch.after_commit(partial(self._wake, key, urgent=queued.part.filler))

    def _wake(self, key: Key, *, urgent: bool, doubtful: bool = False) -> None:
        if not (line := self._lines.get(key)):
            if not (shift := self._shifts.held.get(key[0])):
                return
            line = self._lines[key] = Line(key, shift, self._paces.setdefault(key[:-1], Pace()))
            shift.nursery.start_soon(self._keep, line)
        line.urgent, line.doubtful = line.urgent or urgent, line.doubtful or doubtful
        line.wake()

    async def _keep(self, line: Line) -> None:
        try:
            await keep_trying(partial(self._work, line), self.instance.log, "a chat's queue")
        finally:
            del self._lines[line.key]
            line.empty.set()

    async def _work(self, line: Line) -> None:
        while True:
            line.changed = False
            if line.key in self._withdrawing:
                with line.until_changed():
                    await trio.sleep_forever()
                continue
            entries = await self._read(line)
            gone = await self.worker.step(line, entries) if entries else 0
            if gone == len(entries) < WINDOW and not line.changed:
                line.empty.set()
                if line.pace.free_at > trio.current_time():
                    with line.until_changed():
                        await trio.sleep_until(line.pace.free_at)
                if not line.changed:
                    return

    async def _read(self, line: Line) -> list[Entry]:
        if not line.urgent:
            return await self.store.read(QUEUE, line.key, limit=WINDOW, audience=OPERATOR)
        entries = await self._read_all(line.key)
        line.urgent = line.changed or any(entry.value.part.filler for entry in entries)
        return entries

    async def _read_all(self, key: Key) -> list[Entry]:
        entries: list[Entry] = []
        while page := await self.store.read(QUEUE, key, after=entries[-1].version if entries else 0, audience=OPERATOR):
            entries += page
        return entries
