"""What `send_queue` stores."""

from hubbub.schemas import Log, Namespace, Part, Receipt, Segment, Table, Value


class Piece(Value, frozen=True):
    """One message of a part, as it goes to the adapter."""

    segments: tuple[Segment, ...]
    number: int = 1
    pause: float = 0.0
    """How long a person would take to type it."""


class Queued(Value, frozen=True):
    part: Part
    since: float
    pieces: tuple[Piece, ...] = ()
    """Those still to go, once they are fixed. A part that makes one message needs none stored."""
    members: tuple[Part, ...] = ()
    """The replies that it is a fusion of."""
    shaped: bool = False
    """Its text is formatted and addressed already."""
    not_before: float = 0.0
    unknown: int = 0
    """Attempts at the next piece whose outcome is unknown."""
    begun: bool = False
    """Some of it went out, or may have."""
    gaps: bool = False
    """A piece of it was given up."""


class DeadLetter(Value, frozen=True):
    part: Part
    receipt: Receipt
    time: float = 0.0
    shaped: bool = False
    place: int = 0
    """Among those that were given up in one commit."""


class Told(Value, frozen=True):
    segments: tuple[Segment, ...]
    until: float


NAMESPACE = Namespace("send_queue")
QUEUE = Log("send_queue", "queue", Queued, personal=True)  # (partition, adapter, chat, thread)
SENT = Table("send_queue", "sent", str)  # (part,): the platform's id
DEAD = Table("send_queue", "dead", DeadLetter, personal=True)  # (code,): due once an operator asks for a retry
TOLD = Table("send_queue", "told", Told, personal=True)  # (partition, adapter, chat, thread, agent, sender, message)
