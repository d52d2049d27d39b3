"""The life of a turn."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import trio
from msgspec.structs import replace

from hubbub.kernel import redact
from hubbub.plugins.conversation.turns.phrases import FAILURE
from hubbub.plugins.conversation.turns.steps import is_suspension
from hubbub.plugins.conversation.turns.turn import DRAFT, RunningTurn
from hubbub.schemas import TURN, Batch, Conflict, Denied, Fate, Outcome, StoreError, new_id, well_formed

SAVE_SECONDS = 5
TYPING_AFTER_SECONDS = 1
TYPING_SECONDS = 4  # Telegram shows the sign for five
FAILURE_QUIET_SECONDS = 300

STOPPED = Outcome(status="CANCELLED", reason="stopped")
STALE = Outcome(status="CANCELLED", reason="stale")
RESTARTED = Outcome(status="CANCELLED", reason="restarted")  # its messages stay unsettled, for another turn


async def live(turn: RunningTurn, on_begin: Callable[[], None]) -> Outcome | None:
    """Run a turn, new or resumed, until it ends, or suspends, which gives None."""
    try:
        stale = not turn.ledger.record.touched and all(map(turn.desk.is_stale, turn.ledger.messages))
        outcome = STALE if stale else await _think(turn, on_begin)
        if outcome is None:
            await turn.ledger.suspend(turn.awaited)
            turn.announce("suspended", waiting_for=turn.waiting_for)
        else:
            turn.announce("finalising")
            await end(turn, outcome)
        return outcome
    except* trio.Cancelled:
        # Shutdown, a lost lease or /stop. None of them ends the turn here: it is kept, to be resumed or ended.
        if turn.ledger.record.state != "ended":
            with trio.move_on_after(SAVE_SECONDS, shield=True), suppress(Conflict):
                await turn.ledger.save("suspended")
        raise


async def end(turn: RunningTurn, outcome: Outcome) -> None:
    """Commit 2: the reply, the history, the usage and the inbox's "done", together."""
    needs, ledger, batch = turn.desk.needs, turn.ledger, Batch().extend(turn.steps.root.batch)
    outcome = replace(outcome, text=well_formed(outcome.text).strip(), error=redact(well_formed(outcome.error)))
    reply = replace(turn.part(":reply", outcome.text), final=True)
    draft = turn.part(DRAFT).id if DRAFT in ledger.steps else ""
    if outcome.text and not turn.aside:
        needs.outbox.stage(batch, replace(reply, operation="edit", target_part=draft) if draft else reply)
        exchange = ledger.exchange(outcome.text)
        await needs.history.add(batch, exchange, ledger.record.started, turn.audience, turn.provenance)
    elif draft:
        needs.outbox.stage(batch, replace(reply, operation="delete", target_part=draft, segments=()))
    for message in () if outcome == RESTARTED else ledger.messages:
        fate = _fate(STOPPED if message.sender.id in ledger.record.left else outcome, turn.id)
        turn.desk.settle(batch, [message], replace(fate, verdict=ledger.record.verdict))
    await ledger.save("ended", batch, outcome)
    if outcome.status == "FAILED" and needs.instance.serving:  # a command shows it by itself
        needs.instance.log.error("a turn failed", extra={"turn": turn.id, "error": outcome.error})
    seconds = max(0.0, needs.clock.now() - (turn.messages[-1].received or ledger.record.started))
    turn.announce("cancelled" if outcome.status == "CANCELLED" else "ended", outcome=outcome, seconds=seconds)


async def _think(turn: RunningTurn, on_begin: Callable[[], None]) -> Outcome | None:
    """None if the turn suspends."""
    outcome = None
    async with trio.open_nursery() as nursery:
        turn.thinking = nursery
        try:
            on_begin()
            async with turn.desk.needs.slots.hold(turn.chat.scope):
                turn.announce("running")
                if turn.streams:
                    nursery.start_soon(turn.streamed.show, turn.part(DRAFT), partial(turn.post, DRAFT))
                if (
                    "typing" in turn.capabilities.operations
                    and turn.messages[-1].origin == "message"
                    and not turn.optional
                ):
                    nursery.start_soon(_seem_busy, turn)
                outcome = await _guarded(turn)
        finally:
            turn.thinking = None
            nursery.cancel_scope.cancel()
    return RESTARTED if turn.starting_again else outcome


async def _seem_busy(turn: RunningTurn) -> None:
    """Until the reply starts to show. A quick one needs no sign."""
    await trio.sleep(TYPING_AFTER_SECONDS)
    while DRAFT not in turn.ledger.steps:
        await turn.desk.needs.outbox.show_typing(turn.part(new_id()))
        await trio.sleep(TYPING_SECONDS)


async def _guarded(turn: RunningTurn) -> Outcome | None:
    needs = turn.desk.needs
    try:
        if isinstance(outcome := await needs.extensions.through(TURN, turn, needs.brain.think), Outcome):
            return outcome
        raise TypeError(f"the brain or its middleware returned {outcome!r}, and no Outcome")
    except Denied as denial:
        return Outcome(status="CANCELLED", reason="denied", error=str(denial))
    except (StoreError, Conflict):
        raise  # no fault of the turn's: it is tried again from its record
    except BaseException as error:
        if is_suspension(error) and turn.awaited:
            return None
        if not isinstance(error, Exception) and not is_suspension(error):
            raise
        needs.instance.log.exception("a turn raised an exception", extra={"turn": turn.id})
        await turn.notify("failure", FAILURE, FAILURE_QUIET_SECONDS)
        return Outcome(status="FAILED", reason="error", error=f"{type(error).__name__}: {error}")


def _fate(outcome: Outcome, turn_id: str) -> Fate:
    fate = Fate(status="answered" if outcome.text else "silent", reason=outcome.reason, turn_id=turn_id)
    if outcome.status == "COMPLETED":
        return fate
    if outcome == STALE:
        return replace(fate, status="expired")
    return replace(fate, status="failed" if outcome.status == "FAILED" else "cancelled")
