"""Looking at each chat that opted in, and starting a turn where the desire is high enough."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

import trio
from msgspec.structs import replace

from hubbub.kernel import Agent, Instance
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.social.common import Territory, is_talk, template, territory_of
from hubbub.plugins.social.proactive.desire import cap_reached, desire, is_heeded, unheeded
from hubbub.plugins.social.proactive.manners import Manners
from hubbub.plugins.social.proactive.records import ATTEMPTS, KEPT, Attempt, Records
from hubbub.plugins.social.proactive.settings import Config
from hubbub.plugins.social.proactive.threads import Thread, open_threads
from hubbub.schemas import (
    ABSENT,
    OPERATOR,
    Chat,
    Clock,
    Conflict,
    Inbox,
    Leases,
    Message,
    Sender,
    Text,
    Turns,
    Verdict,
    new_id,
)

LOOK_BACK = 30  # as far as its turn will see
KEEP_SECONDS = 30 * DAY


@dataclass(frozen=True)
class Impulses:
    config: Config
    instance: Instance
    agent: Agent
    records: Records
    manners: Manners
    inbox: Inbox
    turns: Turns
    leases: Leases
    clock: Clock

    async def run(self) -> None:
        async with territory_of(self.leases) as territory:
            while True:
                await trio.sleep(self.config.interval_seconds)
                for name in await self.records.opted_in():
                    try:
                        chats = await self.inbox.chats(name)
                        for chat in (chat for chat in chats if not chat.thread):
                            await self._look(chat, {other.thread for other in chats}, territory)
                    except Conflict:
                        pass  # another agent was first, or the chat is another process's now
                    except Exception:
                        self.instance.log.exception("could not weigh speaking first", extra={"chat": name})
                    await trio.lowlevel.checkpoint()

    async def _look(self, chat: Chat, discussed: Container[str], territory: Territory) -> None:
        """`discussed` are the ids of the messages that have a thread of replies."""
        if not (batch := territory.batch(chat)):
            return
        stored, now = await self.records.attempts(chat), self.clock.now()
        said = await self.inbox.recent(chat, OPERATOR, None, LOOK_BACK)
        talk = await self.manners.unblocked([message for message in said if is_talk(message, self.agent)])
        if not talk or talk[-1].received < now - self.config.dormant_days * DAY:
            return
        before = stored.value if stored else ()
        attempts = [
            replace(a, heeded=True) if a.verdict.reply and not a.heeded and is_heeded(a, said, talk) else a
            for a in before
        ]
        loose = [message for message in talk if message.id not in discussed]
        threads = open_threads(said, loose, now, max((a.time for a in attempts if a.verdict.reply), default=0))
        if verdict := await self._verdict(chat, now, said, talk, attempts, len(threads)):
            attempts.append(Attempt(id=f"proactive/{new_id()}", agent=self.agent.id, time=now, verdict=verdict))
            if verdict.reply:
                self.turns.submit(batch, self._message(attempts[-1], talk[-1], now - said[-1].received, threads))
        if tuple(attempts) != before:
            batch.expect(ATTEMPTS, key := (chat.adapter, chat.id), stored.version if stored else ABSENT)
            batch.put(ATTEMPTS, key, tuple(attempts[-KEPT:]), expires=now + KEEP_SECONDS)
            await self.records.store.commit(batch)

    async def _verdict(
        self,
        chat: Chat,
        now: float,
        said: Sequence[Message],
        talk: Sequence[Message],
        attempts: Sequence[Attempt],
        threads: int,
    ) -> Verdict | None:
        """None if there is nothing to record: no desire, or the same restraint as the last time."""
        tried = [attempt for attempt in attempts if attempt.verdict.reply]
        fates = [await self.inbox.fate(each.agent, chat, each.id) for each in unheeded(tried, now, talk[-1].received)]
        ignored = sum(bool(fate and fate.status == "answered") for fate in fates)
        wish = desire(self.config, now, said, tried, threads, ignored)
        if wish.value < self.config.threshold:
            return None
        figures = f"{wish.value:.2f} ≥ {self.config.threshold:.2f}: {wish}"
        restraints = {
            "proactive_quiet": self.manners.quiet_span(chat),
            "proactive_cap": cap_reached(self.config, now, tried),
        }
        for reason, limit in restraints.items():
            if limit:
                told = attempts and attempts[-1].verdict.reason == reason and attempts[-1].time > now - DAY
                verdict = Verdict(reply=False, reason=reason, score=wish.value, detail=f"{figures}; {limit}")
                return None if told else verdict
        return Verdict(reply=True, reason="proactive", score=wish.value, optional=True, detail=figures)

    def _message(self, attempt: Attempt, last: Message, quiet: float, threads: Sequence[Thread]) -> Message:
        """It has no roles and nobody's words. In private it is in that person's lane, so it sees their history."""
        impulse = template("proactive", "impulse").format(minutes=round(quiet / 60))
        hints = [template("proactive", kind) for kind in dict.fromkeys(thread.kind for thread in threads)]
        return Message(
            id=attempt.id,
            chat=last.chat,
            sender=last.sender if last.chat.private else Sender(id="", name=self.agent.id, is_bot=True),
            segments=(Text(" ".join([impulse, *hints])),),
            bot_id=last.bot_id,
            origin="proactive",
            unattended=True,
            outage_seconds=0,
            asked_with=(frozenset(),),
        )
