"""What the dashboard stores: who is signed in, and the figures of its charts. None of it is people's content."""

from hubbub.schemas import Namespace, Table, Value


class Session(Value, frozen=True):
    operator: str
    proof: str
    """That it began under their present token."""
    until: float


class Figures(Value, frozen=True, kw_only=True):
    """Of one agent, in one minute or one hour."""

    counts: dict[str, float] = {}  # noqa: RUF012 (msgspec copies it)
    latencies: dict[int, int] = {}  # noqa: RUF012
    """How many replies fell into each band."""


NAMESPACE = Namespace("dashboard")
SESSIONS = Table("dashboard", "sessions", Session)  # (the digest of its cookie,)
FIGURES = Table("dashboard", "figures", Figures)  # (agent, its length in seconds, its start)
