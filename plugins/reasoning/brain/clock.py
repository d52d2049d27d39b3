"""The `current_time` tool."""

from datetime import datetime
from zoneinfo import ZoneInfo

from hubbub.kernel import Agent, Injected, tool
from hubbub.schemas import Clock, ToolError


@tool(action="clock", read_only=True)
async def current_time(agent: Injected[Agent], clock: Injected[Clock], timezone: str = "") -> str:
    """The date and time now, here or in an IANA time zone."""
    name = timezone.strip() or agent.timezone
    try:
        zone = ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ToolError(f"{name!r} is no IANA time zone, such as Europe/Berlin.") from None
    now = datetime.fromtimestamp(clock.now(), zone)
    return f"{now:%A} {now.isoformat(timespec='seconds')} ({name})"
