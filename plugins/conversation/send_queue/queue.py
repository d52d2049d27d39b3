"""The queue is the store: a chat's worker reads its oldest part, sends it, and commits the receipt."""

import math
from dataclasses import dataclass, field
from functools import partial

import trio
from msgspec.structs import replace

from hubbub.kernel import Instance, backoff
from hubbub.plugins.conversation.common import DAY, Shift, Shifts, all_keys, commit_patiently, keep_trying
from hubbub.plugins.conversation.send_queue.courier import Courier
from hubbub.plugins.conversation.send_queue.records import DEAD, QUEUE, SENT, DeadLetter, Queued
from hubbub.plugins.conversation.send_queue.settings import Config
from hubbub.schemas import (
    OPERATOR,
    Batch,
    Capabilities,
    Chat,
    Clock,
    Inbox,
    Key,
    Lane,
    Leases,
    Part,
    Receipt,
    Store,
    new_id,
)


@dataclass
class _Line:
    """A chat that has something to send, or had within the pacing interval."""

    shift: Shift
    more: trio.Event = field(default_factory=trio.Event)
    empty: trio.Event = field(default_factory=trio.Event)
    free_at: float = -math.inf
    lock: trio.Lock = field(default_factory=trio.Lock)
    withdrawn: trio.Event = field(default_factory=trio.Event)


@dataclass
class SendQueue:
    config: Config
    instance: Instance
    courier: Courier
    store: Store
    leases: Leases
    inbox: Inbox
    clock: Clock

    def __post_init__(self) -> None:
        self._shifts = Shifts(self.leases)
        self._lines: dict[Key, _Line] = {}

    def stage(self, batch: Batch, part: Part) -> None:
        key = self._key(part.chat)
        batch.append(QUEUE, key, Queued(part, self.clock.now()), provenance=part.provenance)
        batch.after_commit(partial(self._wake, key))

    async def revise(self, edit: Part) -> Receipt:
        if not (draft := await self.store.get(SENT, (edit.target_part,))):
            return Receipt(status="retry", reason="the draft has not been sent yet")
        return await self.courier.attempt(replace(edit, id=f"{edit.id}/{new_id()}", target_id=draft.value))

    async def withdraw(self, lane: Lane) -> list[Part]:
        if not (line := self._lines.get(key := self._key(lane.chat))):
            return []
        async with line.lock:
            batch, parts = line.shift.batch(), []
            for entry in await self.store.read(QUEUE, key, limit=10_000, audience=OPERATOR):
                part = entry.value.part
                own = part.agent == lane.agent and {one.sender_id for one in part.addressees} == {lane.sender_id}
                if own and part.turn_id and part.operation != "delete":
                    batch.remove(QUEUE, key, entry.version)
                    parts.append(part)
            if parts:
                await commit_patiently(self.store, batch)
                line.withdrawn.set()
            return parts

    async def flush(self, chat: Chat) -> None:
        if line := self._lines.get(self._key(chat)):
            await line.empty.wait()

    def capabilities(self, chat: Chat) -> Capabilities:
        return self.courier.capabilities(chat)

    async def serve(self) -> None:
        async def recover(partition: str) -> None:
            async for key in all_keys(self.store, QUEUE, (partition,)):
                self._wake(key)

        await self._shifts.run(recover)

    def _key(self, chat: Chat) -> Key:
        return self.leases.partition(chat), *chat.key

    def _wake(self, key: Key) -> None:
        if line := self._lines.get(key):
            line.more.set()
            if line.empty.is_set():
                line.empty = trio.Event()
        elif shift := self._shifts.held.get(key[0]):
            line = self._lines[key] = _Line(shift)
            shift.nursery.start_soon(self._keep, key, line)

    async def _keep(self, key: Key, line: _Line) -> None:
        try:
            await keep_trying(partial(self._work, key, line), self.instance.log, "a chat's queue")
        finally:
            del self._lines[key]
            line.empty.set()

    async def _work(self, key: Key, line: _Line) -> None:
        while True:
            line.more, line.withdrawn = trio.Event(), trio.Event()
            if head := await self.store.read(QUEUE, key, limit=1, audience=OPERATOR):
                batch = line.shift.batch()
                batch.remove(QUEUE, key, head[0].version)
                await self._deliver(head[0].value, line, batch)
            elif not line.more.is_set():
                line.empty.set()
                if line.free_at > trio.current_time():
                    with trio.move_on_at(line.free_at):
                        await line.more.wait()
                if not line.more.is_set():
                    return

    async def _deliver(self, queued: Queued, line: _Line, batch: Batch) -> None:
        """Try until the part is sent or given up, and then make commit 3."""
        config, attempts, unknown = self.config, 0, 0
        if not (part := await self._aimed(queued.part)):
            await commit_patiently(self.store, batch)
            return
        while True:
            if line.free_at > trio.current_time():
                with trio.move_on_at(line.free_at):
                    await line.withdrawn.wait()
            await line.shift.permit()
            reconnected = self.courier.reconnected
            async with line.lock:
                if line.withdrawn.is_set():
                    return
                with line.shift.finishing():
                    if self.clock.now() - queued.since > config.max_age_seconds:
                        receipt = Receipt(status="rejected", reason="it waited longer than max_age_seconds")
                    else:
                        receipt = await self.courier.attempt(part)
                    attempts, unknown = attempts + 1, unknown + (receipt.status == "unknown")
                    if receipt.status in ("sent", "unknown") and self.capabilities(part.chat).paced:
                        line.free_at = trio.current_time() + config.min_interval_seconds
                    if receipt.status in ("sent", "rejected") or unknown >= config.max_unknown_attempts:
                        self._conclude(batch, part, receipt)
                        await commit_patiently(self.store, batch)
                        return
            if receipt.retry_after > 0:
                with trio.move_on_after(min(receipt.retry_after, config.max_age_seconds)):
                    await line.withdrawn.wait()
            else:
                with trio.move_on_after(backoff(attempts, most=10)):
                    await reconnected.wait()

    async def _aimed(self, part: Part) -> Part | None:
        """Fill in the platform's id of the part that this one refers to. None if nothing is left to do."""
        if not part.target_part:
            return part
        if target := await self.store.get(SENT, (part.target_part,)):
            return replace(part, target_id=target.value)
        return replace(part, operation="send", target_part="") if part.operation == "edit" else None

    def _conclude(self, batch: Batch, part: Part, receipt: Receipt) -> None:
        expires = self.clock.now() + self.config.keep_days * DAY
        if receipt.status == "sent":
            if (message_id := part.target_id or receipt.message_id) and part.operation != "react":
                batch.put(SENT, (part.id,), message_id, expires=expires)
                self.inbox.note_sent(batch, part, message_id)
        elif part.operation == "edit" and part.target_part and receipt.status == "rejected":
            # The draft cannot be finished, as when someone deleted it. The reply must still arrive.
            self.stage(batch, replace(part, id=f"{part.id}/anew", operation="send", target_part="", target_id=""))
        else:
            details = {"part": part.id, "chat": part.chat.id, "reason": receipt.reason}
            self.instance.log.error("gave up a send", extra=details)
            batch.put(DEAD, (part.id,), DeadLetter(part, receipt), provenance=part.provenance, expires=expires)
