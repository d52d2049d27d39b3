"""What stopping a lane does: to its turn, to its unsent output and to its waiting messages."""

from collections.abc import Container, Sequence

from hubbub.plugins.conversation.turns import life
from hubbub.plugins.conversation.turns.commands import answer_to
from hubbub.plugins.conversation.turns.desk import Desk
from hubbub.plugins.conversation.turns.phrases import STOPPED
from hubbub.plugins.conversation.turns.records import Open
from hubbub.plugins.conversation.turns.steering import steer
from hubbub.plugins.conversation.turns.turn import RunningTurn
from hubbub.schemas import Batch, Fate, Message

PAGE = 100


async def release(turn: RunningTurn, sender_id: str) -> None:
    """A merged turn goes on for the others: afresh if it can, and else without this sender."""
    if turn.ledger.outlives(sender_id):
        await turn.ledger.let_go(sender_id)
    elif turn.merged and not turn.ledger.record.touched:
        await life.end(turn, life.RESTARTED)
    else:
        await life.end(turn, life.STOPPED)


async def withdraw(desk: Desk) -> bool:
    """Take back the replies of turns that have ended. One that nobody saw does not count as an answer."""
    parts, batch = await desk.needs.outbox.withdraw(desk.lane), Batch()
    for part in parts:
        if part.final and part.segments and (record := await desk.needs.archive.get(part.turn_id)):
            fate = Fate(status="cancelled", reason="stopped", turn_id=record.id, verdict=record.verdict)
            desk.settle(batch, (*record.messages, *record.added), fate)
            await desk.needs.history.retract(batch, record.messages[0])
    if batch.writes:
        await desk.commit(batch)
    return bool(parts)


async def drop_pending(desk: Desk, before: int | None, spared: Container[int]) -> int:
    """Gives the last position that it dropped, or 0."""
    seen = dropped = 0
    while page := [
        message
        for message in await desk.needs.inbox.pending(desk.lane, seen, PAGE)
        if before is None or message.position < before
    ]:
        seen = page[-1].position
        if page := [message for message in page if message.position not in spared]:
            dropped = page[-1].position
            await desk.commit(desk.settle(Batch(), page, Fate(status="cancelled", reason="stopped")))
    return dropped


async def call_off_among(desk: Desk, opened: Open, waiting: Sequence[Message]) -> Message | None:
    """The message that calls off a turn that is not running here. An answer to its question never does."""
    needs = desk.needs
    words = (message for message in waiting if steer(message, (), needs.agent.names) == "cancel")
    if needs.config.mid_turn == "wait" or not (word := next(words, None)):
        return None
    return None if any(stored.value.until == "answer" for stored in await needs.waits.all(opened.waits)) else word


async def confirm(desk: Desk, word: Message) -> None:
    text = STOPPED.to(await desk.needs.history.language([word]))
    desk.needs.outbox.stage(batch := Batch(), answer_to(word, desk.lane.agent, text))
    await desk.commit(desk.settle(batch, [word], Fate(status="answered", reason="command")))
