"""Each sender's mood: messages wait in a bounded queue, and a task works them into stored averages."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice

import trio

from hubbub.kernel import Agent
from hubbub.plugins.social.emotion.appraiser import Appraisers
from hubbub.plugins.social.emotion.averages import Averages
from hubbub.plugins.social.emotion.reading import shortened
from hubbub.plugins.social.emotion.settings import Config
from hubbub.plugins.social.emotion.wording import disclosure
from hubbub.schemas import (
    ABSENT,
    OPERATOR,
    Audience,
    Batch,
    Clock,
    Conflict,
    Disclosing,
    Emotion,
    Erasable,
    Key,
    Message,
    Mood,
    Moods,
    Namespace,
    Phrase,
    Provenance,
    Store,
    Table,
)

AVERAGES = Table("emotion", "averages", Averages, personal=True)
"""By agent, user and scope."""

AT_A_TIME = 32
MOST_PLACES = 1000
KEPT_HALF_LIVES = 6


class Opened:
    """The plugin's namespace is ready for use."""


@asynccontextmanager
async def open_namespace(store: Store) -> AsyncIterator[Opened]:
    await store.open(Namespace(AVERAGES.namespace))
    yield Opened()


@dataclass
class _Heard:
    key: Key
    provenance: Provenance
    thread: str
    position: int
    time: float
    text: str
    emotion: Emotion | None = None

    def added_to(self, averages: Averages, config: Config) -> Averages:
        if not self.emotion:
            return averages
        return averages.at(self.time, config).counting(self.emotion, self.thread, self.position)


@dataclass
class Tracker(Moods, Erasable, Disclosing):
    config: Config
    agent: Agent
    appraiser: Appraisers
    store: Store
    _opened: Opened
    clock: Clock
    _waiting: dict[tuple[str, int], _Heard] = field(default_factory=dict, init=False)
    """A message stays here until it is stored, so that `erase` reaches one that is being appraised."""
    _arrived: trio.Event = field(default_factory=trio.Event, init=False)
    _writing: trio.Lock = field(default_factory=trio.Lock, init=False)

    def hear(self, message: Message) -> None:
        """When the queue is full, its oldest message goes uncounted."""
        provenance, thread = message.provenance, "\n".join(message.chat.key)
        key = self.agent.id, message.user, provenance.scope.kind, provenance.scope.id
        heard = _Heard(key, provenance, thread, message.position, message.received, shortened(message.text))
        self._waiting.setdefault((thread, message.position), heard)
        if len(self._waiting) > self.config.max_waiting:
            del self._waiting[next(iter(self._waiting))]
        self._arrived.set()

    async def work(self) -> None:
        while True:
            if not self._waiting:
                self._arrived = trio.Event()
                await self._arrived.wait()
            taken = dict(islice(self._waiting.items(), AT_A_TIME))
            try:
                texts = [heard.text for heard in taken.values()]
                emotions = await self.appraiser.appraise(texts, self.config.patience_seconds)
                for heard, emotion in zip(taken.values(), emotions, strict=True):
                    heard.emotion = emotion
                for place, heard in taken.items():
                    async with self._writing:
                        if place in self._waiting:
                            await self._save(heard)
            finally:  # after a failure too, or a message that causes one would hold up all others
                for place in taken:
                    self._waiting.pop(place, None)

    async def of(self, user: str, audience: Audience) -> Mood | None:
        """An audience that may read several places gets the one where they spoke last."""
        unsaved = [each for each in self._waiting.values() if each.emotion and each.key[1] == user]
        places = await self._places(user, audience)
        for heard in unsaved:
            if audience.may_read(heard.provenance.scope):
                places[heard.key] = heard.added_to(places.get(heard.key, Averages()), self.config)
        latest = max(places.values(), key=lambda averages: averages.time, default=None)
        return self._now(latest) if latest else None

    async def erase(self, user: str) -> int:
        async with self._writing:
            self._waiting = {place: heard for place, heard in self._waiting.items() if heard.key[1] != user}
            return await self.store.erase(AVERAGES, (self.agent.id, user), user)

    async def disclose(self, user: str) -> Phrase | None:
        places = await self._places(user, OPERATOR)
        return disclosure({key[3] if key[2] == "chat" else "": self._now(each) for key, each in places.items()})

    async def _places(self, user: str, audience: Audience) -> dict[Key, Averages]:
        found = await self.store.scan(AVERAGES, (self.agent.id, user), limit=MOST_PLACES, audience=audience)
        return {stored.key: stored.value for stored in found}

    def _now(self, averages: Averages) -> Mood:
        return averages.at(self.clock.now(), self.config).mood()

    async def _save(self, heard: _Heard) -> None:
        stored, batch = await self.store.get(AVERAGES, heard.key, audience=OPERATOR), Batch()
        averages = heard.added_to(stored.value if stored else Averages(), self.config)
        expires = averages.time + KEPT_HALF_LIVES * self.config.long_half_life_days * 86_400
        batch.expect(AVERAGES, heard.key, stored.version if stored else ABSENT)
        batch.put(AVERAGES, heard.key, averages, provenance=heard.provenance, expires=expires)
        with suppress(Conflict):  # another process has erased it, and it must not come back
            await self.store.commit(batch, durable=False)
