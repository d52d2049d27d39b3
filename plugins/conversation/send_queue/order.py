"""What a chat's queue does next, and what a lane takes back from it."""

from collections.abc import Sequence

from msgspec.structs import replace

from hubbub.plugins.conversation.send_queue.records import Queued
from hubbub.plugins.conversation.send_queue.shape import Shaper
from hubbub.schemas import Addressee, Lane, Part, Stored, Text, plain_text

Entry = Stored[Queued]


def overtaken(entries: Sequence[Entry]) -> list[Entry]:
    """The pre-replies and unsent drafts of turns whose reply is queued already."""
    answered = {part.turn_id for entry in entries for part in parts_of(entry.value) if part.final and part.turn_id}
    return [
        entry
        for entry in entries
        if (part := entry.value.part).turn_id in answered and (part.filler or (part.draft and not entry.value.begun))
    ]


def next_of(entries: Sequence[Entry]) -> Entry:
    return next((entry for entry in entries if entry.value.part.filler), entries[0])


def fusible(entries: Sequence[Entry], shaper: Shaper) -> Sequence[Entry]:
    """The replies at the head of the queue that fit in one message, so that a fusion is never half sent."""
    head, count, asked = entries[0].value.part, 0, set[Addressee]()
    for entry in entries:
        part = entry.value.part
        alike = (part.agent, part.provenance.scope) == (head.agent, head.provenance.scope)
        if not alike or not _is_fusible(entry.value) or asked & {*part.addressees}:  # that may be a duplicate
            break
        asked.update(part.addressees)
        if count and len(shaper.cut(shaper.fused(members_of(entries[: count + 1])).segments)) > 1:
            break
        count += 1
    return entries[:count]


def fusion(members: Sequence[Part], like: Queued, shaper: Shaper) -> Queued:
    if len(members) == 1:
        return replace(like, part=members[0], members=(), shaped=False)
    return replace(like, part=shaper.fused(members), members=tuple(members), shaped=True)


def parts_of(queued: Queued) -> Sequence[Part]:
    return queued.members or (queued.part,)


def members_of(entries: Sequence[Entry]) -> list[Part]:
    return [part for entry in entries for part in parts_of(entry.value)]


def belongs(part: Part, lane: Lane) -> bool:
    """A deletion stays: it is what takes an earlier turn's draft back."""
    alone = {one.sender_id for one in part.addressees} == {lane.sender_id}
    return alone and part.agent == lane.agent and bool(part.turn_id) and part.operation != "delete"


def _is_fusible(queued: Queued) -> bool:
    part, text = queued.part, plain_text(queued.part.segments)
    if queued.begun or queued.pieces or not part.final or part.operation != "send":
        return False
    closed = not (text.count("```") % 2 or text.count("~~~") % 2)  # an open fence would swallow the next reply
    return bool(queued.members) or (closed and not queued.shaped and all(isinstance(s, Text) for s in part.segments))
