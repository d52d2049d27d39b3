"""Adding, listing and changing schedules, for the tools and the chat command alike."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from hubbub.kernel import Agent
from hubbub.plugins.social.scheduler import phrases
from hubbub.plugins.social.scheduler.records import Schedule, Schedules
from hubbub.plugins.social.scheduler.settings import Config
from hubbub.plugins.social.scheduler.times import Timing, given, timing_of
from hubbub.schemas import OPERATOR, Chat, InputError, Language, Message, Phrase, ToolCall, Turn, well_formed

Change = Literal["pause", "resume", "run", "delete"]

LISTED = 50
HURRY_SECONDS = 60

_ID_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"


class Refusal(InputError):
    def __init__(self, phrase: Phrase) -> None:
        super().__init__(phrase.en)
        self.phrase = phrase


async def language_in(turn: Turn) -> Language:
    return "zh" if await turn.phrase(Phrase("en", "zh")) == "zh" else "en"


@dataclass(frozen=True)
class Planner:
    config: Config
    schedules: Schedules
    agents: Sequence[Agent]

    async def timing(self, turn: Turn, text: str, at: str, after_seconds: float | None, cron: str, zone: str) -> Timing:
        """All that can be checked before anything is done. It is a step, so a wait for approval does not move it."""

        async def check() -> Timing:
            if turn.messages[-1].origin != "message":
                raise InputError("Only a person's message in a chat can schedule something.")
            if not text.strip():
                raise InputError("The task is empty.")
            if len(text) > self.config.max_characters:
                raise InputError(f"A task can have {self.config.max_characters} characters.")
            await self._check_quota(turn)
            now, own = self.schedules.clock.now(), self.schedules.agent.timezone
            return timing_of(at, after_seconds, cron, given(zone) or own, now, self.config)

        return await turn.step("timing", Timing, check, kind="clock", durable=False)

    async def add(
        self,
        turn: Turn,
        kind: Literal["task", "reminder", "call"],
        text: str,
        timing: Timing,
        call: ToolCall | None = None,
    ) -> str:
        """It commits with its step, so it is added once however often the turn resumes."""

        async def create() -> Schedule:
            await self._check_quota(turn)
            askers = {turn.sender.id: turn.sender} | {message.sender.id: message.sender for message in turn.messages}
            schedule = Schedule(
                id="".join(secrets.choice(_ID_LETTERS) for _ in range(6)),
                chat=turn.chat,
                askers=tuple(askers.values()),
                kind=kind,
                text=well_formed(text).strip(),
                call=call,
                timing=timing,
                language=await language_in(turn),
            )
            self.schedules.put(turn.batch, schedule, turn.provenance)
            return schedule

        async with self.schedules.counting:
            made = await turn.step("schedule", Schedule, create, kind="task")
        return f"Scheduled: {phrases.line(made, 'en')}"

    async def _check_quota(self, turn: Turn) -> None:
        most = self.config.max_per_user
        for user in turn.provenance.sources:
            if len(await self.schedules.of_user(user, most)) >= most:
                raise InputError(f"One person can have {most} schedules. Delete one first.")

    async def listing(self, asking: Sequence[Message], language: Language) -> str:
        last = asking[-1]
        found = [
            schedule
            for agent in self._agents_in(last.chat)
            for schedule in await self.schedules.of(agent).in_chat(last.chat, last.audience(agent.id))
            if schedule.timing.next is not None and _may_touch(asking, schedule, agent)
        ]
        lines = [phrases.line(each, language) for each in sorted(found, key=lambda each: each.timing.next or 0)]
        more = [phrases.MORE.format(count=len(lines) - LISTED).to(language)] * (len(lines) > LISTED)
        return "\n".join([*lines[:LISTED], *more]) or phrases.NONE.to(language)

    async def change(self, asking: Sequence[Message], how: Change, written: str, language: Language) -> str:
        """Raises `Refusal`."""
        schedules, found = await self._find(asking, well_formed(written).strip(" []#").lower())
        now, asked = schedules.clock.now(), asking[-1].received
        if not (changed := await schedules.change(found, lambda schedule: changed_by(schedule, how, now, asked))):
            return phrases.DELETED.to(language)
        return phrases.RUNNING.to(language) if how == "run" else phrases.line(changed, language)

    async def _find(self, asking: Sequence[Message], schedule_id: str) -> tuple[Schedules, Schedule]:
        last = asking[-1]
        for schedules in map(self.schedules.of, self._agents_in(last.chat)):
            stored = await schedules.get(last.chat, schedule_id, OPERATOR)
            if stored and _may_touch(asking, stored.value, schedules.agent) and last.origin == "message":
                return schedules, stored.value
        raise Refusal(phrases.NO_SUCH)

    def _agents_in(self, chat: Chat) -> list[Agent]:
        """People need not recall which of them they asked."""
        return [agent for agent in self.agents if agent.id == self.schedules.agent.id or chat.adapter in agent.plugins]


def _may_touch(asking: Sequence[Message], schedule: Schedule, agent: Agent) -> bool:
    """Each who asks must have asked for it, or be an owner."""
    return all(message.user in schedule.users or "owner" in agent.roles_of(message) for message in asking)


def changed_by(schedule: Schedule, how: Change, now: float, asked: float) -> Schedule | None:
    """What a repeating one missed while it was paused stays missed."""
    timing = schedule.timing
    if how == "delete":
        return None
    if how == "run":
        if abs(asked - schedule.hurried_at) < HURRY_SECONDS:  # so too a message that a crash has us read twice
            raise Refusal(phrases.JUST_RAN)
        return replace(schedule, hurried=True, hurried_at=asked)
    if timing.next is None:
        raise Refusal(phrases.OVER)
    if how == "resume" and schedule.paused and timing.cron:
        timing = replace(timing, next=timing.after(now))
    return replace(schedule, paused=how == "pause", timing=timing)
