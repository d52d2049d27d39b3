"""Starting what is due. A run and the step to the next one are one commit, so each happens once."""

import math
from contextlib import suppress
from dataclasses import dataclass, field

import trio
from msgspec.structs import replace

from hubbub.kernel import Agent, Instance
from hubbub.plugins.social.common import PAGE, Territory, template, territory_of
from hubbub.plugins.social.scheduler import phrases
from hubbub.plugins.social.scheduler.records import SCHEDULES, Schedule, Schedules
from hubbub.plugins.social.scheduler.settings import Config
from hubbub.schemas import (
    OPERATOR,
    Addressee,
    Batch,
    Conflict,
    Etiquette,
    Inbox,
    Lane,
    Leases,
    Message,
    Outbox,
    Part,
    Provenance,
    Scope,
    Stored,
    StoreError,
    Text,
    Turns,
)

LOOK_SECONDS = 10  # how soon a jump of the wall clock is noticed
RETRY_SECONDS = 1
LOOK_BACK = 200


@dataclass
class Timer:
    config: Config
    instance: Instance
    agent: Agent
    schedules: Schedules
    leases: Leases
    inbox: Inbox
    outbox: Outbox
    turns: Turns
    etiquette: Etiquette | None
    _met: set[Scope] = field(default_factory=set, init=False)

    def meet(self, message: Message) -> None:
        """A command such as `hubbub chat` runs the schedules of the chats that it talks in, and no others."""
        if not self.instance.serving and message.chat.scope not in self._met:
            self._met.add(message.chat.scope)
            self.schedules.changed.set()

    async def run(self) -> None:
        async with territory_of(self.leases) as territory:
            while True:
                self.schedules.changed = trio.Event()
                with trio.move_on_after(await self._round(territory)):
                    await self.schedules.changed.wait()

    async def _round(self, territory: Territory) -> float:
        """The seconds until the next."""
        store, now, pause = self.schedules.store, self.schedules.clock.now(), float(LOOK_SECONDS)
        if not self.instance.clustered and not await store.scan(
            SCHEDULES, (self.agent.id,), limit=1, audience=OPERATOR
        ):
            return math.inf  # the first is added in this process, which wakes the timer
        places = [(name,) for name in self.agent.plugins] if self.instance.serving else []
        for place in (*places, *(scope.id.split(":", 1) for scope in self._met)):
            for stored in await store.due(
                SCHEDULES, (self.agent.id, *place), now + pause, limit=PAGE, audience=OPERATOR
            ):
                if (wait := (stored.due or 0) - now) > 0:
                    pause = min(pause, wait)
                    break
                pause = min(pause, RETRY_SECONDS)
                if batch := territory.batch(stored.value.chat):
                    await self._attempt(stored, batch)
        return pause

    async def _attempt(self, stored: Stored[Schedule], batch: Batch) -> None:
        """One that cannot start is paused, so that it neither holds up the others nor is lost."""
        store = self.schedules.store
        with suppress(Conflict):
            try:
                await self._start(stored, staged := Batch().extend(batch))
            except StoreError:
                raise
            except Exception:
                self.instance.log.exception("a schedule cannot start, and is paused", extra={"id": stored.value.id})
                self.schedules.replace(staged := batch, stored, replace(stored.value, paused=True, hurried=False))
            await store.commit(staged)

    async def _start(self, stored: Stored[Schedule], batch: Batch) -> None:
        old, now = stored.value, self.schedules.clock.now()
        timing, since = old.timing, now - self.config.grace_seconds
        due = timing.next if timing.next is not None and timing.next <= now and not old.paused else None
        recent = timing.after(since)
        late = due is not None and due < since and not (recent and recent <= now)
        askers = await self._askers(old)
        missed = late and bool(timing.cron) and self.config.missed == "skip" and not old.hurried
        runs = not missed and not await self._is_held_back(old, askers[0])
        timing = replace(timing, next=timing.after(now)) if due is not None or not timing.cron else timing
        schedule = replace(
            old, timing=timing, askers=tuple(m.sender for m in askers), hurried=False, runs=old.runs + runs
        )
        self.schedules.replace(batch, stored, None if timing.next is None and old.kind == "reminder" else schedule)
        if runs and stored.provenance:
            note = [phrases.LATE.format(time=timing.local(due)).to(old.language)] if late and due else []
            if schedule.kind == "reminder":
                self.outbox.stage(batch, self._reminder(schedule, note, stored.provenance))
            else:
                self.turns.submit(batch, self._message(schedule, note, askers))

    async def _askers(self, schedule: Schedule) -> list[Message]:
        """With the platform roles that each had when last heard, here or in a thread's channel."""
        places = {schedule.chat, replace(schedule.chat, thread="")}
        recent = [message for chat in places for message in await self.inbox.recent(chat, OPERATOR, None, LOOK_BACK)]
        latest = {m.sender.id: m.sender for m in sorted(recent, key=lambda m: m.position) if not m.agent}
        return [Message(id="", chat=schedule.chat, sender=latest.get(asker.id, asker)) for asker in schedule.askers]

    async def _is_held_back(self, schedule: Schedule, creator: Message) -> bool:
        """Runs do not pile up behind one that has not ended."""
        if self.etiquette and await self.etiquette.is_blocked(creator):
            return True
        lane = Lane(self.agent.id, schedule.chat, creator.sender.id)
        return any(message.id == schedule.run_id for message in await self.inbox.pending(lane, 0, PAGE))

    def _reminder(self, schedule: Schedule, note: list[str], provenance: Provenance) -> Part:
        return Part(
            id=schedule.run_id,
            agent=self.agent.id,
            chat=schedule.chat,
            provenance=provenance,
            segments=(Text("\n".join([phrases.REMINDER.format(text=schedule.text).to(schedule.language), *note])),),
            addressees=tuple(Addressee(sender_id=asker.id, name=asker.name) for asker in schedule.askers),
        )

    def _message(self, schedule: Schedule, note: list[str], askers: list[Message]) -> Message:
        preamble = [template("scheduler", f"due.{schedule.language}")] if schedule.kind == "task" else []
        return Message(
            id=schedule.run_id,
            chat=schedule.chat,
            sender=askers[0].sender,
            segments=(Text("\n".join([*preamble, schedule.text, *note])),),
            origin="schedule",
            outage_seconds=self.config.outage_seconds,
            asked_with=tuple(map(self.agent.roles_of, askers[1:])),
        )
