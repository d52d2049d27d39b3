"""From a PRIVMSG to an event."""

import re
from datetime import datetime

from hubbub.plugins.adapters.irc.lines import Line
from hubbub.plugins.adapters.irc.network import Network
from hubbub.plugins.adapters.irc.people import People
from hubbub.schemas import Inbound, Mention, Quote, Segment, Sender, Text, new_id

PRIVATE = "private:"
ACTION = "\x01ACTION "
MAX_ID = 512

_FORMATTING = re.compile(r"\x03(?:\d\d?(?:,\d\d?)?)?|\x04(?:[0-9a-fA-F]{6}(?:,[0-9a-fA-F]{6})?)?|[\x00-\x08\x0a-\x1f]")
_HAILED = re.compile(r"\s*@?(?P<nick>[^\s:,：，]+)(?P<mark>[:,：，]?)\s*")
_IN_A_NICK = r"A-Za-z0-9_\[\]\\`^{|}-"


def event_of(line: Line, network: Network, people: People, bot_id: str) -> Inbound | None:
    """None for what is not a person's talk, in one of our channels or to us."""
    target, text = line.param(0), line.param(1)
    chat, private = network.chat_of(target), network.is_us(target)
    if text.startswith(ACTION):
        text = f"* {line.nick} {text.removeprefix(ACTION)}"
    if text.startswith("\x01") or not (chat or private) or not line.mask:
        return None
    if not (text := _FORMATTING.sub("", text)).strip():
        return None
    author = network.author_of(line)
    answered = line.tags.get("+reply") or line.tags.get("+draft/reply")
    quote: list[Segment] = [Quote(answered[:MAX_ID])] if answered else []
    is_bot = not {"bot", "draft/bot"}.isdisjoint(line.tags)
    return Inbound(
        chat_id=chat or PRIVATE + author,
        message_id=id_of(line),
        sender=Sender(id=author, name=line.nick, roles=network.roles_of(line, chat), is_bot=is_bot),
        segments=(*quote, *_segments(text, network, people, bot_id)),
        private=private,
        bot_id=bot_id,
        bot_name=network.nick,
        chat_title=chat,
        time=_time(line),
    )


def id_of(line: Line) -> str:
    return line.tags.get("msgid", "")[:MAX_ID] or new_id()


def _segments(text: str, network: Network, people: People, bot_id: str) -> list[Segment]:
    """IRC has no markup for a mention. People start a line with a nick, and clients highlight one anywhere."""
    us = Mention(bot_id, network.nick)
    if hailed := _HAILED.match(text):
        rest = [Text(text[hailed.end() :])] * (hailed.end() < len(text))
        if network.is_us(hailed["nick"]):
            return [us, *rest]
        if hailed["mark"] and (person := people.id_of(hailed["nick"])):
            return [Mention(person, hailed["nick"]), *rest]
    nick = re.escape(network.nick)
    named = re.search(rf"(?<![/#.{_IN_A_NICK}]){nick}(?![/{_IN_A_NICK}]|\.\w)", text, re.IGNORECASE)
    return [Text(text), us] if named else [Text(text)]


def _time(line: Line) -> float | None:
    try:
        return datetime.fromisoformat(line.tags["time"]).timestamp()
    except (KeyError, ValueError, OverflowError):
        return None
