"""The brain's own tools."""

from datetime import datetime
from zoneinfo import ZoneInfo

from hubbub.kernel import Agent, Injected, tool
from hubbub.plugins.reasoning.brain.prompt import PromptWriter
from hubbub.plugins.reasoning.brain.settings import Config
from hubbub.schemas import Clock, ToolError, Turn


@tool(
    action="clock",
    read_only=True,
    listed=False,
    cue=r"time ?zone|\btime\b.{0,20}\bin\b|时区|时差|[^现]{2}现在几点|当地时间",
)
async def current_time(agent: Injected[Agent], clock: Injected[Clock], timezone: str = "") -> str:
    """The date and time now, here or in an IANA time zone."""
    name = timezone.strip() or agent.timezone
    try:
        zone = ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ToolError(f"{name!r} is no IANA time zone, such as Europe/Berlin.") from None
    now = datetime.fromtimestamp(clock.now(), zone)
    return f"{now:%A} {now.isoformat(timespec='seconds')} ({name})"


# The wait is a step of its own, so the question is never put twice.
@tool(action="ask_user", read_only=True, cue=r"\bask me\b|问我")
async def ask_user(question: str, turn: Turn, agent: Injected[Agent], config: Injected[Config]) -> str:
    """Pause a task for an answer that it cannot go on without."""
    if not question.strip():
        raise ToolError("The question is empty.")
    if not (answer := await turn.ask("question", question, config.ask_seconds)):
        raise ToolError("No answer came. Go on without it, or say what is missing.")
    return PromptWriter(agent, turn, await turn.context()).said([answer])
