"""What the adapters' health checks share."""

from collections.abc import Awaitable, Sequence

from hubbub.plugins.adapters.common.reconnect import Disconnected
from hubbub.schemas import Finding


async def finding_of(attempt: Awaitable[str]) -> Sequence[Finding]:
    """`attempt` says whom it reached, or raises `Disconnected`."""
    try:
        return [Finding(ok=True, text=await attempt)]
    except Disconnected as error:
        return [Finding(ok=False, text=str(error))]
