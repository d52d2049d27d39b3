"""Chat commands: finding one in a message, and running it ahead of the lane's turns."""

from itertools import takewhile

import trio

from hubbub.plugins.conversation.common import within_rate
from hubbub.plugins.conversation.turns.desk import Desk, Needs, addressees
from hubbub.plugins.conversation.turns.phrases import COMMAND_FAILED
from hubbub.plugins.conversation.turns.records import COMMANDS
from hubbub.schemas import (
    Batch,
    CommandCall,
    Conflict,
    Denied,
    Fate,
    Mention,
    Message,
    Part,
    Phrase,
    Quote,
    Text,
    well_formed,
)

COMMAND_SECONDS = 30
ANSWERS_PER_MINUTE = 10


def command_in(message: Message, needs: Needs) -> tuple[str, str, list[str]] | None:
    """A command's name, its arguments, and the chat's agents that have it."""
    words = message.text.split(maxsplit=1)
    if not words or message.origin != "message" or message.sender.id == message.bot_id or _for_someone_else(message):
        return None
    word, adapter = words[0].lower(), message.chat.adapter
    able = [
        (peer.agent.id, name)
        for peer in needs.peers
        if adapter in peer.agent.plugins and word.startswith(prefix := peer.agent.command_prefix.lower())
        if message.for_agent in ("", peer.agent.id)
        if (name := word.removeprefix(prefix)) in peer.commands
    ]
    return (able[0][1], "".join(words[1:]).strip(), [agent for agent, _ in able]) if able else None


def _for_someone_else(message: Message) -> bool:
    """QQ puts a mention of its author after each quote, and that one addresses nobody."""
    lead = list(takewhile(lambda segment: not (isinstance(segment, Text) and segment.text.strip()), message.segments))
    mentions = [segment.user_id for segment in lead if isinstance(segment, Mention)]
    if mentions and isinstance(quote := lead[0], Quote) and quote.user_id in ("", mentions[0]):
        del mentions[0]
    return any(user_id != message.bot_id for user_id in mentions)


async def run_command(desk: Desk, message: Message, name: str, arguments: str, able: list[str]) -> None:
    needs, agent = desk.needs, desk.needs.agent
    command, first = needs.extensions.commands.get(name), able[0] == agent.id
    if not command or agent.id not in able or not (first or command.every_agent):
        return await desk.pass_over([message], Fate(status="silent", reason="for_another_agent"))
    batch, fate = Batch(), Fate(status="answered", reason="command")
    roles, language = agent.roles_of(message), await needs.history.language([message])
    call = CommandCall(message=message, arguments=arguments, roles=roles, first=first, batch=batch, language=language)
    try:
        with trio.fail_after(COMMAND_SECONDS):
            answer = await command.function(call)
    except Denied as denial:
        batch, answer = Batch(), str(denial) if first else None
    except Exception:
        needs.instance.log.exception("a command failed", extra={"command": name})
        batch, answer, fate = Batch(), COMMAND_FAILED, Fate(status="failed", reason="error")
    key, now = (agent.id, message.user), needs.clock.now()
    # Beyond the rate a command still works, but its answer would hold up everyone else's in the chat.
    if (
        answer
        and not desk.is_stale(message)
        and (message.standalone or await within_rate(needs.store, batch, COMMANDS, key, now, ANSWERS_PER_MINUTE))
    ):
        text = answer.to(language) if isinstance(answer, Phrase) else str(answer)
        needs.outbox.stage(batch, answer_to(message, agent.id, text))
    try:
        await desk.commit(desk.settle(batch, [message], fate))
    except Conflict:  # of the command's own making, or else this commit fails too
        await desk.pass_over([message], Fate(status="failed", reason="conflict"))


def answer_to(message: Message, agent: str, text: str) -> Part:
    return Part(
        id=f"{agent}/{message.position}/{message.received}",
        agent=agent,
        chat=message.chat,
        provenance=message.provenance,
        segments=(Text(well_formed(text)),),
        addressees=addressees([message]),
    )
