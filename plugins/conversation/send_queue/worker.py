"""One step of a chat's queue: choose an entry, wait for its time, send a piece of it, and commit the receipt."""

from collections.abc import Sequence
from dataclasses import dataclass

import trio
from msgspec.structs import replace

from hubbub.kernel import Instance, backoff
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.conversation.common import commit_patiently
from hubbub.plugins.conversation.send_queue.courier import Courier
from hubbub.plugins.conversation.send_queue.dead import DeadLetters
from hubbub.plugins.conversation.send_queue.line import Line
from hubbub.plugins.conversation.send_queue.order import (
    Entry,
    fusible,
    fusion,
    members_of,
    next_of,
    overtaken,
    parts_of,
)
from hubbub.plugins.conversation.send_queue.records import QUEUE, SENT, Piece, Queued
from hubbub.plugins.conversation.send_queue.repeats import Repeats
from hubbub.plugins.conversation.send_queue.settings import Config
from hubbub.plugins.conversation.send_queue.shape import Shaper
from hubbub.schemas import Audience, Batch, Clock, Inbox, Part, Receipt, Store

LOOK_BACK = 8


@dataclass
class Worker:
    config: Config
    instance: Instance
    courier: Courier
    repeats: Repeats
    dead: DeadLetters
    store: Store
    inbox: Inbox
    clock: Clock

    async def step(self, line: Line, entries: Sequence[Entry]) -> int:
        """Gives how many entries left the queue. If the queue changes during a wait, nothing is done."""
        if stale := overtaken(entries):
            return await self._rewrite(line, stale, None)
        entry = next_of(entries)
        queued, chat = entry.value, entry.value.part.chat
        if self.clock.now() - queued.since > self.config.max_age_seconds:
            receipt = Receipt(status="rejected", reason="it waited longer than max_age_seconds")
            return await self._rewrite(line, [entry], None, self._buried(queued, receipt))
        with line.until_changed():
            await self._wait(line, entry, entries)
        if line.changed or self.clock.now() - queued.since > self.config.max_age_seconds:
            return 0
        shaper = self.courier.shaper(chat)
        may_fuse = self.config.fusion and self.courier.knows(chat) and shaper.capabilities.paced and not line.doubtful
        if shaper.capabilities.paced and not queued.begun and await self._is_repeat(queued):
            self.instance.log.info("dropped a near-duplicate", extra={"part": queued.part.id, "chat": chat.id})
            return await self._rewrite(line, [entry], None)
        if may_fuse and not queued.part.filler and len(pile := fusible(entries, shaper)) > 1:
            return await self._rewrite(line, pile, fusion(members_of(pile), queued, shaper))
        if not (part := await self._aimed(queued.part)):
            return await self._rewrite(line, [entry], None)
        pieces = queued.pieces or await self._shape(part, queued.shaped, shaper)
        if len(pieces) > 1 and not queued.pieces:  # fixed before any goes out, so that they never shift
            return await self._rewrite(line, [entry], replace(queued, part=part, pieces=pieces))
        return await self._send(line, entry, part, pieces)

    async def _wait(self, line: Line, entry: Entry, entries: Sequence[Entry]) -> None:
        """A pre-reply goes first, but not while the platform has told the chat to wait."""
        await self.courier.await_status(entry.value.part)
        not_before = max(entry.value.not_before, entries[0].value.not_before)
        if (left := min(not_before, entry.value.since + self.config.max_age_seconds + 1) - self.clock.now()) > 0:
            await trio.sleep(left)
        if line.retry_at > trio.current_time():
            with trio.move_on_at(line.retry_at):
                await self.courier.reconnected.wait()
            line.retry_at = trio.current_time()
        await line.pace.wait()

    async def _is_repeat(self, queued: Queued) -> bool:
        return not (queued.shaped or queued.pieces) and await self.repeats.is_repeat(queued.part)

    async def _aimed(self, part: Part) -> Part | None:
        """Fill in the platform's id of the part that this one refers to. None if nothing is left to do."""
        if not part.target_part or part.target_id:
            return part
        if target := await self.store.get(SENT, (part.target_part,)):
            return replace(part, target_id=target.value)
        return _as_new(part) if part.operation == "edit" else None

    async def _shape(self, part: Part, shaped: bool, shaper: Shaper) -> tuple[Piece, ...]:
        if part.operation not in ("send", "edit"):
            return (Piece(part.segments),)
        if shaped:
            return tuple(Piece(segments, number) for number, segments in enumerate(shaper.cut(part.segments), 1))
        pieces = shaper.pieces(part, crowded=shaper.wants_to_know_if_crowded(part) and await self._crowded(part))
        return tuple(pieces[:1] if part.draft else pieces)

    async def _crowded(self, part: Part) -> bool:
        """Whether anything came after the question, apart from what the agent told the same person."""
        (asked,), audience = part.addressees, Audience(frozenset({part.chat.scope}))
        for message in reversed(await self.inbox.recent(part.chat, audience, None, LOOK_BACK)):
            if message.agent != part.agent or message.addressees != (asked.sender_id,):
                return message.id != asked.message_id
        return True

    async def _send(self, line: Line, entry: Entry, whole: Part, pieces: tuple[Piece, ...]) -> int:
        """One attempt, and commit 3."""
        await line.shift.permit()
        if line.changed or line.pace.free_at > trio.current_time():
            return 0
        queued, part, batch = entry.value, _part_for(whole, pieces[0]), line.shift.batch()
        interval = self.config.min_interval_seconds if self.courier.capabilities(part.chat).paced else 0
        reconnected = self.courier.reconnected
        with line.holding(parts_of(queued)):
            line.pace.hold(interval)  # now too, against the channel's other threads
            receipt = await self.courier.attempt(part)
            line.pace.hold(interval)
            after = self._after(batch, queued, part, pieces, receipt)
            again = receipt.status == "retry" or bool(after and after.unknown > queued.unknown)
            line.failures, line.doubtful = line.failures + 1 if again else 0, line.doubtful and again
            if again and receipt.retry_after <= 0 and not reconnected.is_set():
                line.retry_at = trio.current_time() + backoff(line.failures, most=10)
            if after != queued:
                await self._commit(batch, [entry], after)
        if after and not again and after.pieces and after.pieces[0].pause:
            await self.courier.show_typing(_part_for(whole, after.pieces[0]))
        return after is None

    def _after(
        self, batch: Batch, queued: Queued, part: Part, pieces: tuple[Piece, ...], receipt: Receipt
    ) -> Queued | None:
        """The entry after this receipt for its next piece, or None if it is done with."""
        now = self.clock.now()
        if receipt.status == "unknown":
            queued = replace(queued, unknown=queued.unknown + 1, begun=True)
        if receipt.status == "retry" or (
            receipt.status == "unknown" and queued.unknown < self.config.max_unknown_attempts
        ):
            return replace(queued, not_before=now + receipt.retry_after) if receipt.retry_after > 0 else queued
        if receipt.status == "sent":
            if (message_id := part.target_id or receipt.message_id) and part.operation != "react":
                batch.put(SENT, (part.id,), message_id, expires=now + self.config.keep_days * DAY)
                self.inbox.note_sent(batch, part, message_id)
            queued = replace(queued, begun=True)
        elif part.operation == "edit" and part.target_part and receipt.status == "rejected":
            # The draft cannot be finished, as when someone deleted it. The reply must still arrive.
            return replace(queued, part=replace(_as_new(queued.part), id=f"{part.id}/anew"), unknown=0)
        else:
            whole = not queued.pieces
            self._bury(batch, queued.part if whole else part, receipt, shaped=queued.shaped or not whole)
            queued = replace(queued, gaps=True)
        if rest := pieces[1:]:
            return replace(queued, pieces=rest, unknown=0, not_before=now + rest[0].pause)
        for member in () if queued.gaps else parts_of(queued):
            self.repeats.note(batch, member)
        return None

    def _buried(self, queued: Queued, receipt: Receipt) -> Batch:
        batch = Batch()
        for part in [_part_for(queued.part, piece) for piece in queued.pieces] or [queued.part]:
            self._bury(batch, part, receipt, shaped=queued.shaped or bool(queued.pieces))
        return batch

    def _bury(self, batch: Batch, part: Part, receipt: Receipt, *, shaped: bool) -> None:
        if part.draft or part.filler:  # the reply follows, and neither would be worth a retry
            self.instance.log.warning("gave up a send", extra={"part": part.id, "reason": receipt.reason})
        else:
            self.dead.keep(batch, part, receipt, shaped=shaped)

    async def _rewrite(
        self, line: Line, entries: Sequence[Entry], into: Queued | None, also: Batch | None = None
    ) -> int:
        if line.changed:
            return 0
        with line.holding(members_of(entries)):
            await self._commit(line.shift.batch().extend(also or Batch()), entries, into)
        return len(entries) - (into is not None)

    async def _commit(self, batch: Batch, entries: Sequence[Entry], into: Queued | None) -> None:
        """Replace entries by one, in the place of the first, or by none."""
        first = entries[0]
        if into:
            batch.rewrite(QUEUE, first.key, first.version, into, provenance=into.part.provenance)
        for entry in entries[into is not None :]:
            batch.remove(QUEUE, entry.key, entry.version)
        await commit_patiently(self.store, batch)


def _as_new(part: Part) -> Part:
    return replace(part, operation="send", target_part="", target_id="")


def _part_for(whole: Part, piece: Piece) -> Part:
    """The first piece has the part's id, and edits its draft if it has one. The others are new messages."""
    if piece.number == 1:
        return replace(whole, segments=piece.segments)
    return replace(_as_new(whole), id=f"{whole.id}#{piece.number}", segments=piece.segments)
