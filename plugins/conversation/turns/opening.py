"""From waiting messages to a turn: bundle, decide, and with a merger, gather."""

from collections.abc import Sequence
from functools import partial

from hubbub.plugins.conversation.turns.desk import Desk
from hubbub.plugins.conversation.turns.gathering import Share
from hubbub.plugins.conversation.turns.ledger import Ledger
from hubbub.plugins.conversation.turns.steering import calls
from hubbub.plugins.conversation.turns.turn import RunningTurn
from hubbub.plugins.conversation.turns.waiting import Waiting
from hubbub.schemas import Batch, Fate, Message, StoreError, TurnRecord, Verdict, new_id


async def open_turn(desk: Desk, waiting: Waiting) -> tuple[RunningTurn | None, bool]:
    """The lane's next turn, if it gets one; and whether its bundle went to another lane's gathering."""
    turn_id, gatherings = new_id(), desk.needs.gatherings
    merging = bool(gatherings.merger) and not desk.lane.chat.private
    with gatherings.expecting(desk.lane.chat, lambda: any(calls(m, desk.needs.agent.names) for m in waiting.messages)):
        decided = await _decided(desk, waiting, turn_id, early=not merging)
    if not decided:
        return None, False
    share, verdict = decided
    bundle, begin = share.bundle, partial(_begin, desk, turn_id, verdict)
    waiting.take(bundle)
    if not verdict.reply:
        fate = Fate(status="failed" if verdict.reason == "error" else "silent", reason=verdict.reason, verdict=verdict)
        await desk.pass_over(bundle, fate, share.batch)
        desk.announce("ended", turn_id, bundle[-1])
        return None, False
    alone = not merging or verdict.optional or bundle[0].origin != "message" or bundle[0].standalone
    turn = await (begin([share]) if alone else gatherings.gather(share, begin))
    return turn, turn is None


async def _decided(desk: Desk, waiting: Waiting, turn_id: str, *, early: bool) -> tuple[Share, Verdict] | None:
    """A refusal stands only once the window has closed, since the mention may be in the next fragment."""
    while bundle := await waiting.bundle(partial(desk.announce, "bundling", turn_id), early=early):
        desk.announce("deciding", turn_id, bundle[-1])
        share = Share(bundle, Batch())
        verdict = waiting.granted or await _verdict(desk, bundle, share.batch)
        if waiting.leads(bundle) and (verdict.reply or await waiting.closes_as(bundle)):
            return share, verdict
    return None


async def _verdict(desk: Desk, bundle: Sequence[Message], batch: Batch) -> Verdict:
    if bundle[0].origin != "message":
        return Verdict(reply=True, reason=bundle[0].origin, optional=bundle[0].origin == "proactive")
    try:
        return await desk.needs.policy.decide(bundle, batch)
    except StoreError:
        raise
    except Exception:
        desk.needs.instance.log.exception("the reply policy failed")
        return Verdict(reply=False, reason="error")


async def _begin(desk: Desk, turn_id: str, verdict: Verdict, shares: Sequence[Share]) -> RunningTurn:
    messages = sorted((message for share in shares for message in share.bundle), key=lambda m: m.position)
    record = TurnRecord(
        id=turn_id, agent=desk.lane.agent, messages=tuple(messages), started=desk.needs.clock.now(), verdict=verdict
    )
    ledger = Ledger(desk, record)
    ledger.staged += [share.batch for share in shares]
    if len(shares) > 1:  # the other lanes learn of it from the store
        await ledger.save("running")
    return RunningTurn(desk, ledger)
