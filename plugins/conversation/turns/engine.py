"""One agent's lanes: recovery, timers, and the `Turns` service."""

from contextlib import suppress
from dataclasses import dataclass

import trio

from hubbub.plugins.conversation.common import REMOTE_POLL_SECONDS, SWEEP_SECONDS, Shifts, keep_trying
from hubbub.plugins.conversation.turns.desk import Desk, Needs
from hubbub.plugins.conversation.turns.lane import LaneWorker
from hubbub.plugins.conversation.turns.records import OPEN, TIMERS, Wait, open_key
from hubbub.schemas import (
    TASK_SIGNAL,
    Batch,
    BusTimeout,
    BusUnavailable,
    Chat,
    Event,
    HubbubError,
    Key,
    Lane,
    Lease,
    Leases,
    Message,
    Stored,
)

POLL_SECONDS = 1.0  # how soon a change made by another process is seen
TIMER_PAGE = 1000
STOP_SECONDS = 20  # longer than it takes to replace a dead worker


class Stop(Event, frozen=True, kw_only=True):
    """Asks the holder of the lane's chat, which answers with `Stopped`."""

    lane: Lane
    before: int | None = None


class Stopped(Event, frozen=True, kw_only=True):
    had_work: bool


@dataclass
class Engine:
    needs: Needs
    leases: Leases

    def __post_init__(self) -> None:
        self._agent = self.needs.agent.id
        self._shifts = Shifts(self.leases)
        self._workers: dict[Key, LaneWorker] = {}
        self._since: dict[str, float] = {}
        self._recovered: set[str] = set()
        self._changed = trio.Event()  # a lane fell idle, or a partition was recovered
        self._timer_set = trio.Event()
        self.needs.waits.on_begin, self.needs.waits.on_end = lambda: self._timer_set.set(), self._wake

    def submit(self, batch: Batch, message: Message) -> None:
        self.needs.inbox.enqueue(batch, self._agent, message)

    async def wake(self, key: str, value: object, batch: Batch | None = None) -> bool:
        waits = self.needs.waits
        stored = await waits.get(key)
        if not stored or stored.value.until != "signal" or waits.is_due(stored.value):
            return False
        return await waits.end(stored, value, batch)

    async def cancel(self, chat: Chat, sender_id: str, *, before: int | None = None) -> bool:
        lane, partition = Lane(self._agent, chat, sender_id), self.leases.partition(chat)
        with trio.move_on_after(STOP_SECONDS) as patience:
            while self.needs.instance.clustered and partition not in self._shifts.held:
                with suppress(BusUnavailable, BusTimeout):
                    stop = Stop(lane=lane, before=before)
                    return (await self.needs.bus.request(self._stops(partition), stop, Stopped, 5)).had_work
                await trio.sleep(POLL_SECONDS / 2)
        if patience.cancelled_caught:
            raise HubbubError(f"no worker serves the chat {chat.scope.id}")
        return await self._worker_of(lane).stop(before)

    async def idle(self, chat: Chat, sender_id: str) -> None:
        lane, partition = Lane(self._agent, chat, sender_id), self.leases.partition(chat)
        while self.needs.instance.clustered:  # its holder may change, so only the store can tell
            if not await self.needs.inbox.pending(lane, 0, 1) or await self._awaits_person(lane):
                return
            await trio.sleep(REMOTE_POLL_SECONDS)
        while True:
            changed = self._changed
            resting = partition in self._recovered and lane.key not in self._workers
            if resting and await self._awaits_person(lane) is not False:
                return
            await changed.wait()

    async def _awaits_person(self, lane: Lane) -> bool | None:
        """None if it has no open turn. A wait that has a later message before it is about to end."""
        if not (opened := await self.needs.store.get(OPEN, open_key(lane, self.leases.partition(lane.chat)))):
            return None
        for stored in await self.needs.waits.all(opened.value.waits):
            if stored.value.until != "time" and not stored.value.over and not stored.key[1].startswith(TASK_SIGNAL):
                return not (self.needs.instance.clustered and await self._is_answered(lane, stored))
        return False

    async def _is_answered(self, lane: Lane, wait: Stored[Wait]) -> bool:
        later = await self.needs.inbox.pending(lane, wait.version, 1)
        prefix = self.needs.agent.command_prefix
        return any(wait.value.until == "answer" or message.text.lstrip().startswith(prefix) for message in later)

    def reset(self, batch: Batch, chat: Chat) -> None:
        self.needs.history.reset(batch, chat)

    async def serve(self) -> None:
        try:
            with self.needs.inbox.watch(self._agent, self._wake):
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._ring_timers)
                    if self.needs.instance.clustered:
                        nursery.start_soon(self._sweep)
                        nursery.start_soon(self.leases.hold, self._take_stops)
                    await self._shifts.run(self._recover)
        finally:
            self._recovered.clear()

    async def _recover(self, partition: str) -> None:
        """A stored turn's bundle is still in the inbox, so this finds every lane with unfinished work."""
        self._since[partition] = self.needs.clock.now()
        for lane in await self.needs.inbox.lanes(self._agent, partition):
            self._wake(lane)
        self._recovered.add(partition)
        self._notify()

    async def _sweep(self) -> None:
        while True:
            await trio.sleep(SWEEP_SECONDS)
            for partition in [*self._shifts.held]:
                for lane in await self.needs.inbox.lanes(self._agent, partition):
                    self._wake(lane)

    def _stops(self, partition: str) -> str:
        return f"cluster.stop.{self._agent}.{partition}"

    async def _take_stops(self, lease: Lease) -> None:
        async def stop(_: str, asked: Stop) -> Stopped:
            return Stopped(had_work=await self._worker_of(asked.lane).stop(asked.before))

        async with self.needs.bus.respond(self._stops(lease.partition), Stop, stop):
            await trio.sleep_forever()

    async def _ring_timers(self) -> None:
        while True:
            self._timer_set, now = trio.Event(), self.needs.clock.now()
            pause = POLL_SECONDS
            for timer in await self.needs.store.due(TIMERS, (self._agent,), now + pause, limit=TIMER_PAGE):
                if (due := timer.due or 0) > now:
                    pause = max(due - now, 0.001)
                    break
                if timer.key[1] in self._shifts.held:
                    self._wake(timer.value)
            with trio.move_on_after(pause):
                await self._timer_set.wait()

    def _worker_of(self, lane: Lane) -> LaneWorker:
        self._wake(lane)
        if not (worker := self._workers.get(lane.key)):
            raise HubbubError(f"this process does not serve the chat {lane.chat.scope.id}")
        return worker

    def _wake(self, lane: Lane) -> None:
        if worker := self._workers.get(lane.key):
            worker.wake()
        elif shift := self._shifts.held.get(self.leases.partition(lane.chat)):
            desk = Desk(self.needs, shift, lane, self._since[shift.lease.partition], self._wake)
            self._workers[lane.key] = LaneWorker(desk, self._worker_of)
            shift.nursery.start_soon(self._keep, desk)

    async def _keep(self, desk: Desk) -> None:
        key = desk.lane.key

        async def run() -> None:
            try:
                await self._workers[key].run()
            except Exception:
                self._workers[key] = LaneWorker(desk, self._worker_of)
                raise

        try:
            await keep_trying(run, self.needs.instance.log, "a lane")
        finally:
            del self._workers[key]
            self._notify()

    def _notify(self) -> None:
        self._changed.set()
        self._changed = trio.Event()
