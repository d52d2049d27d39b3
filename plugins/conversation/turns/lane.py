"""A lane at work. It admits messages as they come, and beside that runs their turns one after another."""

from typing import Literal

import trio
from msgspec.structs import replace

from hubbub.plugins.conversation.turns import life
from hubbub.plugins.conversation.turns.commands import command_in, run_command
from hubbub.plugins.conversation.turns.desk import Desk
from hubbub.plugins.conversation.turns.ledger import Ledger
from hubbub.plugins.conversation.turns.records import OPEN, WAITS, Open, open_key
from hubbub.plugins.conversation.turns.turn import RunningTurn
from hubbub.schemas import (
    MESSAGE,
    OPERATOR,
    Batch,
    Cut,
    Denied,
    Fate,
    Message,
    Outcome,
    StoreError,
    TurnRecord,
    Verdict,
    new_id,
)

PAGE = 100
STOPPED = Fate(status="cancelled", reason="stopped")


class LaneWorker:
    """Lives only while its lane has something to do. All that it holds can be read again from the store."""

    def __init__(self, desk: Desk) -> None:
        self._desk, self._needs = desk, desk.needs
        self._cursor = 0  # the position up to which messages are admitted
        self._waiting: list[Message] = []
        self._open: Open | None = None
        self._woken = trio.Event()
        self._news = trio.Event()
        self._working = False
        self._stopping = 0
        self._turn_lock = trio.StrictFIFOLock()
        self._turn_scope = trio.CancelScope()

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        """Returns once the lane is idle, with no checkpoint after it last looked."""
        await self._load()
        while True:
            async with trio.open_nursery() as nursery:
                await self._admit_new(nursery)
                while self._working or self._stopping:
                    await self._woken.wait()
                    await self._admit_new(nursery)
            if not self._woken.is_set() and not self._stopping:
                return

    async def stop(self, before: int | None) -> bool:
        self._stopping += 1
        try:
            self._turn_scope.cancel()
            async with self._turn_lock:
                await self._load()
                if turn := await self._resumed():
                    await life.end(turn, Outcome(status="CANCELLED", reason=STOPPED.reason))
                    self._open = None
                return await self._drop_pending(before) or turn is not None
        finally:
            self._stopping -= 1
            self.wake()

    async def _load(self) -> None:
        stored = await self._needs.store.get(OPEN, self._desk.key)
        self._open = stored.value if stored else None

    async def _drop_pending(self, before: int | None) -> bool:
        dropped = 0
        while True:
            page = await self._needs.inbox.pending(self._desk.lane, dropped, PAGE)
            if not (page := [message for message in page if before is None or message.position < before]):
                return bool(dropped)
            dropped = page[-1].position
            self._cursor = max(self._cursor, dropped)
            self._waiting = [message for message in self._waiting if message.position > dropped]
            await self._desk.commit(self._desk.settle(Batch(), page, STOPPED))

    # Admitting

    async def _admit_new(self, nursery: trio.Nursery) -> None:
        self._woken = trio.Event()
        while True:
            page = await self._needs.inbox.pending(self._desk.lane, self._cursor, PAGE)
            for message in page:
                if not (self._open and message.position in self._open.positions):
                    await self._admit(message)
                self._cursor = max(self._cursor, message.position)
            if len(page) < PAGE:
                break
        self._news.set()
        if not self._working and not self._stopping and await self._has_work():
            self._working = True
            nursery.start_soon(self._work)

    async def _admit(self, message: Message) -> None:
        desk = self._desk
        try:
            admitted = await self._needs.extensions.through(MESSAGE, message, _as_it_is)
            segments = tuple(admitted.segments)
        except Denied as denial:
            self._needs.inbox.redact(batch := Batch(), replace(message, segments=()))
            return await desk.pass_over([message], Fate(status="silent", reason=f"denied: {denial}"), batch)
        except Exception:
            self._needs.instance.log.exception("message middleware failed")
            return await desk.pass_over([message], Fate(status="failed", reason="error"))
        if segments != message.segments:
            message = replace(message, segments=segments)
            if message.origin == "message":
                self._needs.inbox.redact(batch := Batch(), message)
                await desk.commit(batch, durable=False)
        if message.position <= self._cursor:
            pass  # it was stopped meanwhile
        elif message.kind != "message":
            await self._amend(message)
        elif found := command_in(message, self._needs):
            await run_command(desk, message, *found)
        elif await self._answers_a_peer(message):
            await desk.pass_over([message], Fate(status="silent", reason="for_another_agent"))
        elif len(self._waiting) >= self._needs.config.max_waiting:
            await desk.pass_over([message], Fate(status="failed", reason="too_many_waiting"))
        else:
            self._waiting.append(message)

    async def _answers_a_peer(self, message: Message) -> bool:
        """Whether another agent asked this sender a question, and takes or has taken this as the answer."""
        needs, lane = self._needs, self._desk.lane
        for peer in (peer.agent for peer in needs.peers if peer.agent.id != lane.agent):
            opened = await needs.store.get(
                OPEN, open_key(replace(lane, agent=peer.id), self._desk.shift.lease.partition)
            )
            for key in opened.value.waits if opened else ():
                wait = await needs.store.get(WAITS, (peer.id, key), audience=OPERATOR)
                if wait and wait.value.until == "answer" and wait.version < message.position:
                    return True
            if (fate := await needs.inbox.fate(peer.id, message.chat, message.id)) and fate.reason == "awaited":
                return True
        return False

    async def _amend(self, change: Message) -> None:
        """An edit or a recall changes a message that is still waiting. Otherwise it is only context."""
        batch = Batch()
        target = next((message for message in self._waiting if message.id == change.target_id), None)
        if target and change.kind == "edit":
            edited = self._waiting[self._waiting.index(target)] = replace(target, segments=change.segments)
            self._needs.inbox.amend(batch, self._desk.lane.agent, edited)
        elif target and change.kind == "recall":
            self._waiting.remove(target)
            self._desk.settle(batch, [target], Fate(status="cancelled", reason="recall"))
        await self._desk.pass_over([change], Fate(status="silent", reason=change.kind), batch)

    # Working

    async def _work(self) -> None:
        try:
            while not self._stopping and await self._has_work():
                with trio.CancelScope() as self._turn_scope:
                    async with self._turn_lock:
                        if not self._stopping:
                            await self._next_turn()
        finally:
            self._working = False
            self.wake()

    async def _next_turn(self) -> None:
        if turn := await (self._resumed() if self._open else self._begun()):
            await life.live(turn)
            self._open = None
            if turn.ledger.record.state != "ended":
                await self._load()

    async def _has_work(self) -> bool:
        """A suspended turn holds up its lane, but takes the next message as the answer to its question."""
        if not (opened := self._open):
            return bool(self._waiting)
        waits = self._needs.waits
        pending = await waits.all(opened.waits)
        if not pending or any(waits.is_due(stored.value) for stored in pending):
            return True
        for stored in pending:
            answer = next((m for m in self._waiting if m.position > stored.version and m.origin == "message"), None)
            if answer and stored.value.until == "answer":
                fate = Fate(status="answered", reason="awaited", turn_id=opened.turn_id)
                if await waits.end(stored, answer, self._desk.settle(self._desk.shift.batch(), [answer], fate)):
                    self._waiting = [message for message in self._waiting if message is not answer]
                    return True
        return False

    async def _resumed(self) -> RunningTurn | None:
        if not (opened := self._open):
            return None
        archive = self._needs.archive
        if record := await archive.get(opened.turn_id):
            return RunningTurn(self._desk, Ledger(self._desk, record, await archive.steps(record.id), opened))
        batch = Batch()  # its sender has been erased
        batch.delete(OPEN, self._desk.key)
        for key in opened.waits:
            self._needs.waits.clear(batch, key, self._desk.shift.lease.partition)
        await self._desk.commit(batch)
        self._open = None
        return None

    async def _begun(self) -> RunningTurn | None:
        """Bundle what is waiting, and start a turn if the policy wants one."""
        desk, needs, turn_id, batch = self._desk, self._needs, new_id(), Batch()
        if not (bundle := await self._bundle(turn_id)):
            return None
        desk.announce("deciding", turn_id, bundle[-1])
        verdict = await self._verdict(bundle, batch)
        if not verdict.reply:
            status: Literal["failed", "silent"] = "failed" if verdict.reason == "error" else "silent"
            await desk.pass_over(bundle, Fate(status=status, reason=verdict.reason, verdict=verdict), batch)
            desk.announce("ended", turn_id, bundle[-1])
            return None
        record = TurnRecord(
            id=turn_id, agent=desk.lane.agent, messages=tuple(bundle), started=needs.clock.now(), verdict=verdict
        )
        ledger = Ledger(desk, record)
        ledger.staged.append(batch)
        return RunningTurn(desk, ledger)

    async def _bundle(self, turn_id: str) -> list[Message]:
        bundler = self._needs.bundler
        while self._waiting:
            self._desk.announce("bundling", turn_id, self._waiting[-1])
            cut = bundler.cut(self._waiting) if bundler else Cut(count=1, ready_at=0)
            if (pause := cut.ready_at - self._needs.clock.now()) <= 0:
                bundle, self._waiting = self._waiting[: cut.count], self._waiting[cut.count :]
                return bundle
            self._news = trio.Event()
            with trio.move_on_after(pause):
                await self._news.wait()
        return []

    async def _verdict(self, bundle: list[Message], batch: Batch) -> Verdict:
        if bundle[0].origin != "message":
            return Verdict(reply=True, reason=bundle[0].origin)
        try:
            return await self._needs.policy.decide(bundle, batch)
        except StoreError:
            raise
        except Exception:
            self._needs.instance.log.exception("the reply policy failed")
            return Verdict(reply=False, reason="error")


async def _as_it_is(message: Message) -> Message:
    return message
