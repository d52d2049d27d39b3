"""The `scheduler` plugin."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import takewhile
from typing import get_args

from hubbub.kernel import Agent, Manifest, command, hookimpl, prompt_section, task
from hubbub.kernel import middleware as wraps
from hubbub.plugins.social.scheduler import phrases
from hubbub.plugins.social.scheduler.page import SchedulesPage
from hubbub.plugins.social.scheduler.planner import Change, Planner, Refusal
from hubbub.plugins.social.scheduler.records import OWNED, SCHEDULES, Schedules, open_schedules
from hubbub.plugins.social.scheduler.runs import carry_out
from hubbub.plugins.social.scheduler.settings import Config
from hubbub.plugins.social.scheduler.timer import Timer
from hubbub.plugins.social.scheduler.tools import TOOLS
from hubbub.schemas import MESSAGE, CommandCall, Disclosing, Erasable, Inbox, Language, Message, Phrase, Turn

LOOK_BACK = 10


@dataclass(frozen=True)
class Dossier(Erasable, Disclosing):
    schedules: Schedules

    async def disclose(self, user: str) -> Phrase | None:
        kept = await self.schedules.of_user(user)
        en, zh = (
            "\n".join(phrases.KEPT.format(chat=s.chat.scope.id, line=phrases.line(s, tongue)).to(tongue) for s in kept)
            for tongue in get_args(Language)
        )
        return Phrase(en, zh) if kept else None

    async def erase(self, user: str) -> int:
        store, prefix = self.schedules.store, (self.schedules.agent.id,)
        count = await store.erase(SCHEDULES, prefix, user)
        await store.erase(OWNED, prefix, user)
        return count


@task(always=True)
async def keep_time(timer: Timer) -> None:
    await timer.run()


@wraps(MESSAGE, "transform")
async def meet(message: Message, call_next: Callable[[Message], Awaitable[Message]], timer: Timer) -> Message:
    timer.meet(message)
    return await call_next(message)


@prompt_section("reminders", per_turn=True)
async def tell_of_reminders(turn: Turn, inbox: Inbox) -> str | None:
    """They are in no exchange of the history, and the sender's next words may be "again in ten minutes"."""
    said = await inbox.recent(turn.chat, turn.audience, turn.messages[0].position, LOOK_BACK)
    since = takewhile(lambda message: message.sender.id != turn.sender.id, reversed(said))
    ours = [m.text.strip() for m in since if m.agent == turn.agent and m.notice and turn.sender.id in m.addressees]
    posted = [*filter(phrases.is_reminder, reversed(ours))]
    return "\n".join(["You posted this for the sender since their last message:", *posted]) if posted else None


@command("schedule", zh="查看你在这里的定时任务；也可以暂停、恢复、立即执行或删除。")
async def schedule(call: CommandCall, agent: Agent, planner: Planner) -> str | Phrase:
    """List your schedules here; or pause, resume, run or delete one."""
    words = call.arguments.lower().split()
    if words in ([], ["list"]):
        return await planner.listing([call.message], call.language)
    how: Change | None = next((each for each in get_args(Change) if each == words[0]), None)
    if not how or len(words) != 2:
        return phrases.HOW.format(prefix=agent.command_prefix)
    try:
        return await planner.change([call.message], how, words[1], call.language)
    except Refusal as refusal:
        return refusal.phrase


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config)


@hookimpl
def services() -> list[object]:
    return [open_schedules, Planner, Timer, Dossier, SchedulesPage]


@hookimpl
def tasks() -> list[object]:
    return [keep_time]


@hookimpl
def middleware() -> list[object]:
    return [meet, carry_out]


@hookimpl
def tools() -> list[object]:
    return [*TOOLS]


@hookimpl
def prompt_sections() -> list[object]:
    return [tell_of_reminders]


@hookimpl
def commands() -> list[object]:
    return [schedule]
