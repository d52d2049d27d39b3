"""Telling a command from a line that only starts like one."""

import re

from hubbub.kernel import Agent
from hubbub.schemas import Inbox, Message

_OF_A_COMMAND = "command", "for_another_agent", "error", "conflict"


def looks_like_command(text: str, prefix: str) -> bool:
    """A path does not."""
    return bool(re.match(rf"\s*{re.escape(prefix)}[\w-]+(?!\S)", text, re.IGNORECASE))


async def was_command(message: Message, agent: Agent, inbox: Inbox) -> bool:
    """A word that no agent took up is none. One that has no fate yet may be."""
    if not looks_like_command(message.text, agent.command_prefix):
        return False
    fate = await inbox.fate(agent.id, message.chat, message.id)
    return not fate or fate.reason in _OF_A_COMMAND
