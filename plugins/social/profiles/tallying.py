"""Counting each person's new messages, from where the last round left off."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from hubbub.plugins.social.common import Territory, is_talk
from hubbub.plugins.social.profiles.records import CURSORS, HORIZON, TALLIES, Clue, Profiles, Tally
from hubbub.schemas import ABSENT, OPERATOR, Batch, Chat, Inbox, Key, Message, Provenance

PAGE = 1000


@dataclass(frozen=True)
class Tallier:
    profiles: Profiles
    inbox: Inbox

    async def catch_up(self, chat: Chat, territory: Territory) -> None:
        store, key = self.profiles.store, (self.profiles.agent.id, *chat.key)
        while batch := territory.batch(chat):
            cursor = await store.get(CURSORS, key)
            if not (events := await self.inbox.events(chat, OPERATOR, cursor.value if cursor else 0, PAGE)):
                return
            by_person: dict[Key, list[Message]] = {}
            for event in events:
                if event.kind == "message" and event.text.strip() and is_talk(event, self.profiles.agent):
                    by_person.setdefault(self.profiles.key(event), []).append(event)
            for person, said in by_person.items():
                await self._count(batch, person, said)
            batch.expect(CURSORS, key, cursor.version if cursor else ABSENT)
            batch.put(CURSORS, key, events[-1].position)
            await store.commit(batch, durable=False)

    async def _count(self, batch: Batch, person: Key, said: Sequence[Message]) -> None:
        own = self.profiles
        since = max(own.clock.now() - HORIZON, await own.erased_at(batch, said[0].user))
        new = [Clue(m.chat, m.position) for m in said if m.received > since]
        if new:
            stored = await own.store.get(TALLIES, person, audience=OPERATOR)
            tally = stored.value if stored else Tally()
            batch.expect(TALLIES, person, stored.version if stored else ABSENT)
            clues = (*tally.clues, *new)[-3 * own.config.update_after :]
            put_tally(own, batch, person, replace(tally, clues=clues), said[0].provenance)


def put_tally(profiles: Profiles, batch: Batch, person: Key, tally: Tally, provenance: Provenance | None) -> None:
    due = tally.not_before if len(tally.clues) >= profiles.config.update_after else None
    batch.put(TALLIES, person, tally, provenance=provenance, due=due, expires=profiles.clock.now() + HORIZON)
