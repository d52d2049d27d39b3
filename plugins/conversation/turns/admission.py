"""Admitting a message to its lane: the middleware, and all that is settled at once without a turn."""

from contextlib import suppress

from msgspec.structs import replace

from hubbub.plugins.conversation.turns.commands import command_in, run_command
from hubbub.plugins.conversation.turns.desk import Desk
from hubbub.plugins.conversation.turns.records import OPEN, WAITS, open_key
from hubbub.schemas import MESSAGE, OPERATOR, ApiCall, Batch, Denied, Exchange, Fate, Message, Text


async def screened(desk: Desk, message: Message) -> Message | None:
    """The message as the middleware leaves it. None if it was refused, and settled."""
    needs, batch, call = desk.needs, Batch(), message.api_call
    try:
        segments = tuple((await needs.extensions.through(MESSAGE, message, _as_it_is)).segments)
        instructions = await _as_the_agents(desk, message, call.instructions) if call else ""
    except Denied as denial:
        needs.inbox.redact(batch, replace(message, segments=()))
        await desk.pass_over([message], Fate(status="silent", reason=f"denied: {denial}"), batch)
        return None
    except Exception:
        needs.instance.log.exception("message middleware failed")
        await desk.pass_over([message], Fate(status="failed", reason="error"))
        return None
    if call:
        if call.history:
            await _adopt_history(desk, message, call)
        message = replace(message, api_call=replace(call, history=(), instructions=instructions))
    if segments != message.segments:
        message = replace(message, segments=segments)
        if message.origin == "message":
            needs.inbox.redact(batch, message)
            await desk.commit(batch, durable=False)
    return message


async def _adopt_history(desk: Desk, message: Message, call: ApiCall) -> None:
    """Both sides of each exchange pass the middleware, and it is left out if that refuses either or fails."""
    needs, exchanges = desk.needs, []
    for number, past in enumerate(call.history):
        said = Message(
            id=f"{message.id}/{number}",
            chat=message.chat,
            sender=message.sender,
            segments=past.said,
            bot_id=message.bot_id,
            time=message.time,
            received=message.received,
        )
        with suppress(Exception):
            said = replace(said, segments=(await needs.extensions.through(MESSAGE, said, _as_it_is)).segments)
            exchanges.append(Exchange(messages=(said,), reply=await _as_the_agents(desk, said, past.reply)))
    await needs.history.adopt(batch := Batch(), message, exchanges)
    needs.inbox.amend(batch, desk.lane.agent, replace(message, api_call=replace(call, history=())))
    await desk.commit(batch, durable=False)


async def _as_the_agents(desk: Desk, beside: Message, text: str) -> str:
    """Words that a client gives as the agent's replies or instructions, as the middleware leaves them."""
    words = replace(beside, id=f"{beside.id}/agent", segments=(Text(text),), agent=desk.lane.agent, api_call=None)
    return text and (await desk.needs.extensions.through(MESSAGE, replace(words, position=0), _as_it_is)).text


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
