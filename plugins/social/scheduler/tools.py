"""The scheduler's tools."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from pydantic import Field

from hubbub.kernel import Injected, suggestion, tool
from hubbub.plugins.social.scheduler.planner import Change, Planner
from hubbub.plugins.social.scheduler.requests import ADD_CUE, CUE, REMINDING, is_conditional, time_asked, wants_reminder
from hubbub.plugins.social.scheduler.runs import shown
from hubbub.plugins.social.scheduler.times import given
from hubbub.schemas import InputError, Toolbox, ToolCall, ToolError, Turn, encode

MAX_ASKED = 300
CALL_SECONDS = 3600  # the call inside has a limit of its own

Seconds = Annotated[float, Field(ge=0)]


@tool(action="own_reminder", idempotent=True, cue=ADD_CUE, errand=REMINDING)
async def schedule_add(
    task: str,
    turn: Turn,
    planner: Injected[Planner],
    at: str = "",
    after_seconds: Seconds | None = None,
    cron: str = "",
    timezone: str = "",
    reminder: bool | None = None,
) -> str:
    """Set a reminder, or a task for you to do later. Give one of at, after_seconds and cron.

    Args:
        task: A reminder's words, or complete instructions.
        at: In the person's words: "in 2 hours", "Friday 9am", "May 3 18:00".
        cron: To repeat: minute hour day month weekday.
        timezone: IANA name, if not the one here.
        reminder: True to just post the words.
    """
    said = "\n".join(message.text for message in turn.messages)
    if reminder is None:
        reminder = wants_reminder(said) and not is_conditional(task)
    if not reminder and is_conditional(said) and not is_conditional(task) and len(said) <= MAX_ASKED:
        task = f"{task}\n({said.strip()})"  # a small model leaves out the "only if"
    if given(at) and not given(timezone) and (words := time_asked(said)):
        at = words  # models slip in turning "half past seven tonight" into a date
    with _told_to_the_model():
        timing = await planner.timing(turn, task, at, after_seconds, cron, timezone)
        return await planner.add(turn, "reminder" if reminder else "task", task, timing)


@tool(action="own_reminder", idempotent=True, timeout_seconds=CALL_SECONDS, listed=False)
async def schedule_call(
    task: str,
    tool: str,
    turn: Turn,
    planner: Injected[Planner],
    toolbox: Injected[Toolbox],
    arguments: dict[str, Any] | None = None,
    at: str = "",
    after_seconds: Seconds | None = None,
    cron: str = "",
    timezone: str = "",
    run_now: bool = False,
) -> str:
    """Put off one exact tool call, and post its result then. The time is given as for schedule_add.

    Args:
        task: A heading for the result.
        run_now: True to run it now, and only post the result later.
    """
    call = ToolCall(id="scheduled", name=tool, arguments=encode(arguments or {}).decode())
    most = planner.config.max_characters
    offered = await toolbox.offered(turn.messages)
    usable = {each.spec.name: each for each in offered if each.action not in ("own_reminder", "ask_user")}
    if tool not in usable:
        raise ToolError(f"There is no tool {tool!r} that can be put off. {suggestion(tool, usable)}")
    if len(call.arguments) > most:
        raise ToolError(f"The arguments can have {most} characters.")
    if run_now and given(cron):
        raise ToolError("A call that runs now has one result, so it takes no cron.")
    try:
        usable[tool].validate(arguments or {})
    except ValueError as error:
        raise ToolError(f"The arguments for {tool} are wrong: {error}") from None
    with _told_to_the_model():
        timing = await planner.timing(turn, task, at, after_seconds, cron, timezone)
        if not run_now:
            return await planner.add(turn, "call", task, timing, call)
        [result] = await toolbox.use(turn, [call])
        if result.status != "ok":
            raise ToolError(f"Nothing is scheduled, as the call did not work: {result.content}")
        return await planner.add(turn, "reminder", f"{task.strip()}\n{shown(result.content, most)}", timing)


@tool(action="own_reminder", read_only=True, listed=False, cue=CUE)
async def schedule_list(turn: Turn, planner: Injected[Planner]) -> str:
    """List the sender's reminders and scheduled tasks in this chat."""
    return await planner.listing(turn.messages, "en")


def _changing(how: Change, description: str, cue: str = "") -> object:
    async def change(id: str, turn: Turn, planner: Injected[Planner]) -> str:  # noqa: A002
        with _told_to_the_model():
            return await planner.change(turn.messages, how, id, "en")

    change.__doc__ = description
    return tool(name=f"schedule_{how}", action="own_reminder", idempotent=True, listed=False, cue=cue)(change)


@contextmanager
def _told_to_the_model() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise ToolError(str(error)) from None


TOOLS = (
    schedule_add,
    schedule_call,
    schedule_list,
    _changing("pause", "Pause a schedule.", r"\bpause\b.{0,30}\b(?:remind|schedul)|暂停"),
    _changing("resume", "Resume a paused schedule.", r"\bresume\b.{0,30}\b(?:remind|schedul)|恢复.{0,12}(?:提醒|定时)"),
    _changing("run", "Run a schedule now."),
    _changing("delete", "Delete a schedule.", CUE),
)
