"""What `turns` stores. Every key starts with the agent's id."""

from typing import Literal

import msgspec

from hubbub.schemas import Exchange, Key, Lane, Log, Namespace, Step, Table, TurnRecord, Value


class Open(Value, frozen=True):
    """A lane's turn that is stored and has not ended."""

    turn_id: str
    positions: tuple[int, ...]
    """Of its bundle, which stays in the inbox until it ends."""
    waits: tuple[str, ...] = ()
    leader: str = ""
    """The sender in whose lane it runs, if it is merged and that is another."""
    followers: tuple[str, ...] = ()


class Wait(Value, frozen=True, kw_only=True):
    lane: Lane
    partition: str
    turn_id: str
    deadline: float
    until: Literal["time", "signal", "answer"]
    over: bool = False
    result: msgspec.Raw = msgspec.Raw(b"null")


class HistoryEntry(Value, frozen=True):
    number: int
    """Counts a chat's exchanges. Turns that run side by side may share one."""
    exchange: Exchange
    started: float | None = None
    """When its turn began. One that ran across a reset belongs to the conversation before it."""


NAMESPACE = Namespace("turns")
TURNS = Table("turns", "turns", TurnRecord, personal=True)  # (agent, turn)
STEPS = Table("turns", "steps", Step, personal=True)  # (agent, turn, path)
OPEN = Table("turns", "open", Open)  # open_key
WAITS = Table("turns", "waits", Wait, personal=True)  # (agent, key)
TIMERS = Table("turns", "timers", Lane)  # (agent, partition, key), due when its wait is over
HISTORY = Log("turns", "history", HistoryEntry, personal=True)  # (agent, adapter, chat, thread)
RESETS = Table("turns", "resets", float)  # as HISTORY; only what has a later position than its version counts
COMMANDS = Table("turns", "commands", tuple[float, ...])  # (agent, user): when it last answered their commands
NOTICES = Table("turns", "notices", float)  # (agent, adapter, chat, thread, topic): when it was last sent


def open_key(lane: Lane, partition: str) -> Key:
    return lane.agent, partition, *lane.chat.key, lane.sender_id
