"""What the reply policy stores: ids, times and counts, and nobody's words.

Lanes commit side by side, so each count has one writer, and what a whole chat shares is a log.
"""

from typing import Literal

from hubbub.schemas import Log, Namespace, Table, Value


class Run(Value, frozen=True, kw_only=True):
    """The loop guard's view of an exchange with one sender."""

    heat: float = 0.0
    """The replies in it, less what pauses have taken off."""
    last: float = 0.0
    """When the last one was granted."""
    cut: bool = False
    """We broke it off, so the silence since says nothing about the sender."""
    strikes: int = 0
    held_until: float = 0.0


class Pace(Value, frozen=True, kw_only=True, tag="pace"):
    """Our replies in one lane."""

    replies: tuple[float, ...] = ()
    """The times of those of the last minute."""
    run: Run = Run()


class Block(Value, frozen=True, kw_only=True, tag="block"):
    time: float


class Grant(Value, frozen=True, kw_only=True):
    """A turn that was granted in a group, or with `asked`, a question to the model whether to join in."""

    time: float
    sender: str
    kind: Literal["called", "guessed", "joined", "asked"]
    message_id: str = ""


NAMESPACE = Namespace("reply_policy")
# (agent, user, "block") and (agent, user, "lane", chat, thread), so that one scan reads all about a sender.
SENDERS: Table[Pace | Block] = Table("reply_policy", "senders", Pace | Block)  # type: ignore[arg-type]
GRANTS = Log("reply_policy", "grants", Grant)  # (agent, adapter, chat)
# (agent, adapter, chat, thread): a time before which all has left the scorer's window. Any lane's value is true.
HORIZONS = Table("reply_policy", "horizons", float)
MAX_LANES = 1000
MAX_GRANTS = 100
"""How many of a chat's last grants count."""
