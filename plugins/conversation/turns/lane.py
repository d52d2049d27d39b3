"""A lane at work. It admits messages as they come, and beside that runs their turns one after another."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

import trio
from msgspec.structs import replace

from hubbub.plugins.conversation.turns import life, stopping
from hubbub.plugins.conversation.turns.admission import screened, settled_at_once
from hubbub.plugins.conversation.turns.desk import Desk
from hubbub.plugins.conversation.turns.ledger import reopened
from hubbub.plugins.conversation.turns.listener import Listener
from hubbub.plugins.conversation.turns.opening import open_turn
from hubbub.plugins.conversation.turns.records import OPEN, Open
from hubbub.plugins.conversation.turns.turn import RunningTurn
from hubbub.plugins.conversation.turns.waiting import Waiting
from hubbub.schemas import Batch, Fate, Lane, Message

PAGE = 100


class LaneWorker:
    """Lives only while its lane has something to do. All that it holds can be read again from the store."""

    def __init__(self, desk: Desk, worker_of: Callable[[Lane], "LaneWorker"]) -> None:
        self._desk, self._needs, self._worker_of = desk, desk.needs, worker_of
        self._cursor = 0  # the position up to which messages are admitted
        self._waiting = Waiting(desk.needs.bundler, desk.needs.clock)
        self._open: Open | None = None
        self._outdated = False  # whether those three must be read again before the next turn
        self._turn: RunningTurn | None = None
        self._listener: Listener | None = None
        self._called_off: Message | None = None
        self._woken, self._unread = trio.Event(), True
        self._working = False
        self._pauses = 0
        self._turn_lock = trio.StrictFIFOLock()
        self._turn_scope = trio.CancelScope()

    def wake(self) -> None:
        self._unread = True
        self._woken.set()

    async def run(self) -> None:
        """Returns once the lane is idle, with no checkpoint after it last looked."""
        await self._load()
        if self._open and self._open.leader:  # who may have no message left to be recovered by
            self._desk.wake(self._desk.lane_of(self._open.leader))
        while True:
            async with trio.open_nursery() as nursery:
                await self._look(nursery)
                while self._working or self._pauses:
                    await self._woken.wait()
                    await self._look(nursery)
            if not self._woken.is_set() and not self._pauses:
                return

    async def _look(self, nursery: trio.Nursery) -> None:
        self._woken = trio.Event()
        if not self._working and not self._pauses:
            await self._catch_up()
        unread, self._unread = self._unread, False
        while unread and (page := await self._needs.inbox.pending(self._desk.lane, self._cursor, PAGE)):
            for message in page:
                if not (self._open and message.position in self._open.positions):
                    await self._admit(message)
                self._cursor = max(self._cursor, message.position)
            unread = len(page) == PAGE
        self._waiting.stir()
        if self._listener:
            self._listener.review()
        elif self._open and not self._working and not self._outdated:
            self._called_off = await stopping.call_off_among(self._desk, self._open, self._waiting.messages)
        if (word := self._called_off) and word in self._waiting.messages:
            with self._paused():
                await self.stop(word.position)
                await stopping.confirm(self._desk, word)
                self._waiting.remove([word])
        self._called_off = None if self._called_off is word else self._called_off
        if not self._working and not self._pauses and await self._has_work():
            self._working = True
            nursery.start_soon(self._work)

    async def _catch_up(self) -> None:
        """A lane whose bundle is in another's turn looks each time, since that turn may have ended or dissolved."""
        if self._outdated or (self._open and self._open.leader):
            before, outdated, self._outdated = self._open, self._outdated, False
            await self._load()
            if outdated or self._open != before:
                self._cursor, self._waiting = 0, Waiting(self._needs.bundler, self._needs.clock)
                self._unread = True

    async def _load(self) -> None:
        stored = await self._needs.store.get(OPEN, self._desk.key)
        self._open = stored.value if stored else None

    # Admitting

    async def _admit(self, pending: Message) -> None:
        message = await screened(self._desk, pending)
        if not message or message.position <= self._cursor:  # refused, or stopped meanwhile
            return
        if message.kind != "message":
            await self._amend(message)
        elif not await settled_at_once(self._desk, message, len(self._waiting.messages)):
            self._waiting.messages.append(message)

    async def _amend(self, change: Message) -> None:
        """An edit or a recall changes a message whose turn has done nothing yet. Otherwise it is only context."""
        desk, batch = self._desk, Batch()
        with self._paused():
            if (
                (turn := self._turn)
                and any(_alters(change, message) for message in turn.messages)
                and turn.start_again()
            ):
                async with self._turn_lock:
                    pass  # once it is free, the bundle waits again
            target = next((message for message in self._waiting.messages if _alters(change, message)), None)
            if target and change.kind == "edit":
                edited = replace(target, segments=change.segments)
                self._waiting.messages[self._waiting.messages.index(target)] = edited
                self._needs.inbox.amend(batch, desk.lane.agent, edited)
            elif target:
                self._waiting.remove([target])
                desk.settle(batch, [target], Fate(status="cancelled", reason="recall"))
            await desk.pass_over([change], Fate(status="silent", reason=change.kind), batch)

    # Stopping

    async def stop(self, before: int | None) -> bool:
        desk = self._desk
        with self._paused():
            had_turn = await self._release(desk.lane.sender_id)
            had_output = await stopping.withdraw(desk)
            await self._load()
            dropped = await stopping.drop_pending(desk, before, self._open.positions if self._open else ())
            self._cursor = max(self._cursor, dropped)
            self._waiting.remove([message for message in self._waiting.messages if message.position <= dropped])
            return had_turn or had_output or bool(dropped)

    async def _release(self, sender_id: str, turn_id: str | None = None) -> bool:
        """Take a sender out of this lane's turn, or out of the turn that it has a share in."""
        if (turn := self._turn) and turn_id not in (None, turn.id):
            return False
        if turn and turn.ledger.outlives(sender_id):
            await turn.ledger.let_go(sender_id)
            return True
        async with self._halted():
            if not (opened := self._open) or turn_id not in (None, opened.turn_id):
                return False
            if opened.leader:
                return await self._worker_of(self._desk.lane_of(opened.leader))._release(sender_id, opened.turn_id)
            if ledger := await reopened(self._desk, opened):
                await stopping.release(RunningTurn(self._desk, ledger), sender_id)
            return ledger is not None

    @contextmanager
    def _paused(self) -> Iterator[None]:
        """No turn starts meanwhile."""
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            self.wake()

    @asynccontextmanager
    async def _halted(self) -> AsyncIterator[None]:
        """Whatever was under way is cancelled, and left in the store."""
        with self._paused():
            self._outdated = True
            self._turn_scope.cancel()
            async with self._turn_lock:
                await self._load()
                yield

    # Working

    async def _work(self) -> None:
        try:
            while not self._pauses and await self._has_work():
                with trio.CancelScope() as self._turn_scope:
                    async with self._turn_lock:
                        if self._desk.shift.draining:
                            await trio.sleep_forever()
                        if not self._pauses and not self._outdated:
                            with self._desk.shift.turn():
                                await self._next_turn()
        finally:
            self._working = False
            self._woken.set()

    async def _next_turn(self) -> None:
        if self._open:
            ledger = await reopened(self._desk, self._open)
            turn = RunningTurn(self._desk, ledger) if ledger else None
            self._outdated |= not ledger
        else:
            turn, followed = await open_turn(self._desk, self._waiting)
            self._outdated |= followed
        if not turn:
            return
        listener = Listener(turn, self._waiting, self._call_off)
        self._turn, self._listener = turn, listener
        try:
            outcome = await life.live(turn, listener.review)
        finally:
            self._turn = self._listener = None
        self._open = None
        if outcome is None:
            await self._load()
        elif outcome is life.RESTARTED:
            self._waiting.put_back(turn.ledger.messages, turn.ledger.record.verdict, listener.joining)

    def _call_off(self, word: Message) -> None:
        self._called_off = word
        self.wake()

    async def _has_work(self) -> bool:
        """A suspended turn holds up its lane, but takes the next message as the answer to its question."""
        if self._outdated or self._called_off:
            return False
        if not (opened := self._open):
            return bool(self._waiting.messages)
        if opened.leader:
            return False
        waits = self._needs.waits
        pending = await waits.all(opened.waits)
        if not pending or any(waits.is_due(stored.value) for stored in pending):
            return True
        for stored in pending:
            later = (m for m in self._waiting.messages if m.position > stored.version and m.origin == "message")
            if stored.value.until == "answer" and (answer := next(later, None)):
                fate = Fate(status="answered", reason="awaited", turn_id=opened.turn_id)
                if await waits.end(stored, answer, self._desk.settle(self._desk.shift.batch(), [answer], fate)):
                    self._waiting.remove([answer])
                    return True
        return False


def _alters(change: Message, message: Message) -> bool:
    edits = change.kind == "edit" and change.segments != message.segments
    return change.target_id == message.id and (edits or change.kind == "recall")
