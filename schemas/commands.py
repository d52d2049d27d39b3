"""Commands typed in a chat."""

from dataclasses import dataclass

from hubbub.schemas.batch import Batch
from hubbub.schemas.chat import Message
from hubbub.schemas.phrases import Language


@dataclass(frozen=True, kw_only=True)
class CommandCall:
    message: Message
    arguments: str
    """What follows the command's name."""
    roles: frozenset[str]
    first: bool
    """This is the first of the chat's agents that has the command, and so the one to say what all would."""
    batch: Batch
    """Commits with the command's answer."""
    language: Language = "en"
    """For the answer. A command that returns a `Phrase` need not look."""
