"""Whom a bundle calls, and a chat's messages as the scorer's lines."""

from collections.abc import Mapping, Sequence

from hubbub.kernel import Agent
from hubbub.plugins.common.commands import looks_like_command
from hubbub.plugins.conversation.reply_policy import words
from hubbub.plugins.conversation.reply_policy.features import Scene
from hubbub.plugins.conversation.reply_policy.lines import Transcript
from hubbub.schemas import Inbox, Mention, Message, Quote

_SOMEONE = "\0"


def speaker(agent: str) -> str:
    """An agent among the senders of lines. No platform's id looks like this."""
    return f"\0{agent}"


async def called(bundle: Sequence[Message], peers: Sequence[Agent], inbox: Inbox) -> dict[str, str]:
    """The agents that a bundle addresses, and how. They share an account, so a name or a quote picks among them."""
    chat, first = bundle[0].chat, peers[0].id
    pointers = [(s, m.bot_id) for m in bundle for s in m.segments if isinstance(s, Mention | Quote)]
    plainly = "private" if chat.private else ""
    for segment, account in pointers:
        if not plainly and account and segment.user_id == account:
            plainly = "quoted" if isinstance(segment, Quote) else "mentioned"
    if plainly and len(peers) == 1:
        return {first: plainly}
    text = [words.fold(message.text) for message in bundle]
    names = [(agent.id, words.fold(name)) for agent in peers for name in agent.names]
    named = [(agent, name, line) for agent, name in names for line in text if words.find_name(line, name) >= 0]
    if hailed := {agent: "named" for agent, name, line in named if words.hails(line, name)}:
        return hailed
    for segment, _ in pointers:
        if isinstance(segment, Quote) and (author := await inbox.author(chat, segment.message_id)):
            if any(author == agent.id for agent in peers):
                return {author: "quoted"}
            plainly = plainly or "quoted"
    unnamed = {agent.id for agent in peers if not agent.is_named} if bundle[-1].bot_name else ()
    if spoken_of := [agent for agent, _, _ in named if agent not in unnamed or len(peers) > 1]:
        return {spoken_of[0]: "named"}  # a table's name, such as `assistant`, is an everyday word
    if not plainly and any(words.find_name(line, words.fold(bundle[-1].bot_name)) >= 0 for line in text):
        plainly = "named"
    return {first: plainly} if plainly else {}


def points_at_others(bundle: Sequence[Message]) -> bool:
    """For a bundle that calls no agent: whether it mentions or quotes anyone but its own sender."""
    return any(isinstance(s, Mention | Quote) and s.user_id != m.sender.id for m in bundle for s in m.segments)


def partner(sender: str, earlier: Sequence[Message], peers: Sequence[Agent]) -> str:
    """The one agent that an unaddressed message may be for: the last to answer its sender, or to speak at all."""
    ours = [message for message in reversed(earlier) if any(message.agent == agent.id for agent in peers)]
    return next((m.agent for m in ours if sender in m.addressees), ours[0].agent if ours else peers[0].id)


def conversation(messages: Sequence[Message], peers: Sequence[Agent]) -> list[Message]:
    """Without commands and their answers, and with each reply once, however it was split."""
    prefixes, kept, commander = tuple(agent.command_prefix for agent in peers), list[Message](), None
    for message in messages:
        if not message.agent:
            commander = message.sender.id if any(looks_like_command(message.text, p) for p in prefixes) else None
            kept += [message] * (commander is None)
        elif commander is None or not {*message.addressees} <= {commander}:
            if kept and (kept[-1].agent, kept[-1].addressees) == (message.agent, message.addressees):
                kept.pop()
            kept.append(message)
    return kept


def scene_of(bundle: Sequence[Message], earlier: Sequence[Message], peers: Sequence[Agent], agent: str) -> Scene:
    """The bundle as one line after the earlier ones. A mention of our account counts as one of `agent`."""
    account = {words.fold(name): speaker(agent) for name in bundle[-1].names_for(())}
    transcript = Transcript(account | {words.fold(name): speaker(peer.id) for peer in peers for name in peer.names})
    authors: dict[str, str] = {}
    for message in earlier:
        who = authors[message.id] = speaker(message.agent) if message.agent else message.sender.id
        to = message.addressees or _pointed_at(message, authors, speaker(agent))
        line = transcript.read(who, message.text, message.received, to)
        transcript.add(line, "" if message.agent else message.sender.name)
    text = "\n".join(message.text for message in bundle)
    return Scene(transcript.lines, transcript.read(bundle[0].sender.id, text, bundle[0].received))


def _pointed_at(message: Message, authors: Mapping[str, str], us: str) -> list[str]:
    people = []
    for segment in message.segments:
        if isinstance(segment, Quote) and segment.message_id in authors:
            people.append(authors[segment.message_id])
        elif isinstance(segment, Mention | Quote):
            people.append(us if segment.user_id == message.bot_id != "" else segment.user_id or _SOMEONE)
    return people
