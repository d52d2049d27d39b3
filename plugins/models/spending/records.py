"""What is stored: each day's totals, the charges that are not in them yet, and the calls under way."""

from typing import Literal

from hubbub.schemas import Log, Namespace, Table, Value

Account = tuple[Literal["sender", "role", "chat", "agent"], str]
AGENT: Account = ("agent", "")


class Amount(Value, frozen=True):
    tokens: float = 0.0
    money: float = 0.0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.tokens + other.tokens, self.money + other.money)

    def __sub__(self, other: "Amount") -> "Amount":
        return Amount(self.tokens - other.tokens, self.money - other.money)

    def __mul__(self, factor: float) -> "Amount":
        return Amount(self.tokens * factor, self.money * factor)


NOTHING = Amount()


class Charge(Value, frozen=True):
    day: str
    shares: tuple[tuple[Account, float], ...]
    """Each account that bears a part of the amount, and how much of it."""
    amount: Amount


class Hold(Value, frozen=True):
    """A reservation for a call that is under way."""

    charge: Charge
    """The most that it can cost."""
    prompt: Amount
    """What it costs if nobody sees it end."""
    until: float = 0.0


NAMESPACE = Namespace("spending")
TOTALS = Table("spending", "totals", Amount)  # by agent, day and account
CHARGES = Log("spending", "charges", Charge)  # by agent
HOLDS = Table("spending", "holds", dict[str, Hold])  # by agent. Each change to its totals expects this one's version.
