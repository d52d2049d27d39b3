"""Admitting a message to its lane: the middleware, and all that is settled at once without a turn."""

from contextlib import suppress

from msgspec.structs import replace

from hubbub.plugins.conversation.turns.commands import command_in, run_command
from hubbub.plugins.conversation.turns.desk import Desk
from hubbub.plugins.conversation.turns.records import OPEN, WAITS, open_key
from hubbub.schemas import MESSAGE, OPERATOR, Batch, Denied, Exchange, Fate, Message


async def screened(desk: Desk, message: Message) -> Message | None:
    """The message as the middleware leaves it. None if it was refused, and settled."""
    needs, batch = desk.needs, Batch()
    message = await _history_adopted(desk, message)
    try:
        segments = tuple((await needs.extensions.through(MESSAGE, message, _as_it_is)).segments)
    except Denied as denial:
        needs.inbox.redact(batch, replace(message, segments=()))
        await desk.pass_over([message], Fate(status="silent", reason=f"denied: {denial}"), batch)
        return None
    except Exception:
        needs.instance.log.exception("message middleware failed")
        await desk.pass_over([message], Fate(status="failed", reason="error"))
        return None
    if segments != message.segments:
        message = replace(message, segments=segments)
        if message.origin == "message":
            needs.inbox.redact(batch, message)
            await desk.commit(batch, durable=False)
    return message


async def _history_adopted(desk: Desk, message: Message) -> Message:
    """What a client says was said before passes the middleware too, and is left out if that refuses it or fails."""
    needs, call = desk.needs, message.api_call
    if not call or not call.history:
        return message
    exchanges = []
    for number, past in enumerate(call.history):
        said = replace(message, id=f"{message.id}/{number}", segments=past.said, api_call=None, position=0)
        with suppress(Exception):
            said = await needs.extensions.through(MESSAGE, said, _as_it_is)
            exchanges.append(Exchange(messages=(said,), reply=past.reply))
    await needs.history.adopt(batch := Batch(), message, exchanges)
    needs.inbox.amend(batch, desk.lane.agent, message := replace(message, api_call=replace(call, history=())))
    await desk.commit(batch, durable=False)
    return message


async def settled_at_once(desk: Desk, message: Message, waiting: int) -> bool:
    if found := command_in(message, desk.needs):
        await run_command(desk, message, *found)
    elif desk.is_stale(message):
        await desk.pass_over([message], Fate(status="expired", reason="stale"))
    elif await _answers_a_peer(desk, message):
        await desk.pass_over([message], Fate(status="silent", reason="for_another_agent"))
    elif waiting >= desk.needs.config.max_waiting:
        await desk.pass_over([message], Fate(status="failed", reason="too_many_waiting"))
    else:
        return False
    return True


async def _answers_a_peer(desk: Desk, message: Message) -> bool:
    """Whether another agent asked this sender a question, and takes or has taken this as the answer."""
    needs, lane = desk.needs, desk.lane
    if message.for_agent:
        return False
    for peer in (peer.agent for peer in needs.peers if peer.agent.id != lane.agent):
        opened = await needs.store.get(OPEN, open_key(replace(lane, agent=peer.id), desk.shift.lease.partition))
        for key in opened.value.waits if opened else ():
            wait = await needs.store.get(WAITS, (peer.id, key), audience=OPERATOR)
            if wait and wait.value.until == "answer" and wait.version < message.position:
                return True
        if (fate := await needs.inbox.fate(peer.id, message.chat, message.id)) and fate.reason == "awaited":
            return True
    return False


async def _as_it_is(message: Message) -> Message:
    return message
