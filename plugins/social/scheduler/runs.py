"""A due schedule's turn. Unless it has nothing to report, its creator hears that it was due."""

from collections.abc import Awaitable, Callable
from typing import Any

from hubbub.kernel import middleware
from hubbub.plugins.social.scheduler import phrases
from hubbub.plugins.social.scheduler.records import Schedule, Schedules
from hubbub.plugins.social.scheduler.requests import is_conditional
from hubbub.plugins.social.scheduler.settings import Config
from hubbub.schemas import TURN, Conflict, Outcome, StoreError, Toolbox, Turn


def shown(result: str, most: int) -> str:
    return result if len(result) <= most else f"{result[:most]}…"


@middleware(TURN, "transform")
async def carry_out(
    turn: Turn, call_next: Callable[[Turn], Awaitable[Outcome]], config: Config, schedules: Schedules, toolbox: Toolbox
) -> Outcome:
    message = turn.messages[0]
    if message.origin != "schedule" or not message.id.startswith("schedule/"):
        return await call_next(turn)

    async def read() -> Schedule | None:
        stored = await schedules.get(turn.chat, message.id.split("/")[1], turn.audience)
        return stored.value if stored else None

    kind: Any = Schedule | None
    if not (schedule := await turn.step("schedule", kind, read, kind="recall", durable=False)):
        return Outcome(status="CANCELLED", reason="unscheduled")
    if schedule.call:
        [result] = await toolbox.use(turn, [schedule.call])
        text = shown(result.content, config.max_characters)
        text = text if result.status == "ok" else phrases.CALL_FAILED.format(result=text).to(schedule.language)
        return Outcome(text=f"{message.text}\n{text}")
    notice = phrases.NOT_DONE.format(text=schedule.text, prefix=schedules.agent.command_prefix, id=schedule.id)
    try:
        outcome = await call_next(turn)
    except (StoreError, Conflict):
        raise
    except Exception:  # a spent cap, too
        await turn.say("reminder", notice.to(schedule.language))
        raise
    # Silence is an answer to "tell me if", and never to "tell me".
    looked = any(call.status == "ok" for call in turn.executed_calls())
    quiet = outcome.reason == "chose_silence" and (is_conditional(schedule.text) or looked)
    if outcome.status != "COMPLETED" or not (outcome.text.strip() or quiet):
        await turn.say("reminder", notice.to(schedule.language))
    return outcome
