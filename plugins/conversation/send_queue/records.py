"""What `send_queue` stores."""

from hubbub.schemas import Log, Namespace, Part, Receipt, Table, Value


class Queued(Value, frozen=True):
    part: Part
    since: float


class DeadLetter(Value, frozen=True):
    part: Part
    receipt: Receipt


NAMESPACE = Namespace("send_queue")
QUEUE = Log("send_queue", "queue", Queued, personal=True)  # (partition, adapter, chat, thread)
SENT = Table("send_queue", "sent", str)  # (part,): the platform's id
DEAD = Table("send_queue", "dead", DeadLetter, personal=True)  # (part,)
