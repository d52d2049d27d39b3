"""Commands typed in a chat."""

from dataclasses import dataclass

from hubbub.schemas.batch import Batch
from hubbub.schemas.chat import Message


@dataclass(frozen=True, kw_only=True)
class CommandCall:
    message: Message
    arguments: str
    """What follows the command's name."""
    roles: frozenset[str]
    prefix: str
    """What a command starts with in this chat, such as `/`."""
    batch: Batch
    """Commits with the command's answer."""
