"""An outside adapter's last status, stored so that a command beside the bot can show it."""

from hubbub.schemas import AdapterStatus, Namespace, Table, Value


class Health(Value, frozen=True):
    status: AdapterStatus
    time: float
    lasts: float
    """After this many seconds without another, the adapter is down."""


NAMESPACE = Namespace("remote")
HEALTH = Table("remote", "health", Health)  # (adapter)


def verdict(health: Health | None, now: float) -> tuple[bool, str]:
    """Whether the adapter is up, and what there is to say about it."""
    if not health:
        return False, "it has never announced itself"
    if now - health.time > health.lasts:
        return False, f"no heartbeat for {now - health.time:,.0f} s. Are it and the bot running?"
    return health.status.connected, health.status.detail
