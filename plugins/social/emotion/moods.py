"""Each sender's mood: messages wait in a bounded queue, and a task works them into stored averages."""

from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import trio

from hubbub.plugins.social.emotion.appraiser import Appraisers
from hubbub.plugins.social.emotion.averages import Averages
from hubbub.plugins.social.emotion.reading import shortened
from hubbub.plugins.social.emotion.records import Records
from hubbub.plugins.social.emotion.settings import Config
from hubbub.plugins.social.emotion.wording import disclosure
from hubbub.schemas import OPERATOR, Audience, Clock, Disclosing, Emotion, Erasable, Message, Mood, Moods, Phrase, Scope

AT_A_TIME = 32


@dataclass
class _Heard:
    user: str
    scope: Scope
    thread: str
    position: int
    time: float
    text: str
    emotion: Emotion | None = None


@dataclass
class Tracker(Moods, Erasable, Disclosing):
    config: Config
    appraiser: Appraisers
    records: Records
    clock: Clock
    _waiting: dict[tuple[str, int], _Heard] = field(default_factory=dict, init=False)
    """A message stays here until it is stored, so that `erase` reaches one that is being appraised."""
    _arrived: trio.Event = field(default_factory=trio.Event, init=False)
    _writing: trio.Lock = field(default_factory=trio.Lock, init=False)

    def hear(self, message: Message) -> None:
        """When the queue is full, its oldest message goes uncounted."""
        scope, thread = message.provenance.scope, "\n".join(message.chat.key)
        heard = _Heard(message.user, scope, thread, message.position, message.received, shortened(message.text))
        self._waiting.setdefault((thread, message.position), heard)
        if len(self._waiting) > self.config.max_waiting:
            del self._waiting[next(iter(self._waiting))]
        self._arrived.set()

    async def work(self) -> None:
        while True:
            while not self._waiting:
                self._arrived = trio.Event()
                await self._arrived.wait()
            taken = dict(islice(self._waiting.items(), AT_A_TIME))
            try:
                await self._count(taken)
            finally:  # after a failure too, or a message that causes one would hold up all others
                for place in taken:
                    self._waiting.pop(place, None)

    async def of(self, user: str, audience: Audience) -> Mood | None:
        """An audience that may read several places gets the one where they spoke last."""
        unsaved = [heard for heard in self._waiting.values() if heard.user == user and heard.emotion]
        places = await self.records.of(user, audience)
        for heard in unsaved:
            if audience.may_read(heard.scope):
                places[heard.scope] = self._with(heard, places.get(heard.scope, Averages()))
        latest = max(places.values(), key=lambda averages: averages.time, default=None)
        return self._now(latest) if latest else None

    async def erase(self, user: str) -> int:
        async with self._writing:
            self._waiting = {place: heard for place, heard in self._waiting.items() if heard.user != user}
            return await self.records.erase(user)

    async def disclose(self, user: str) -> Phrase | None:
        places = await self.records.of(user, OPERATOR)
        return disclosure({scope: self._now(averages) for scope, averages in places.items()})

    async def _count(self, taken: dict[tuple[str, int], _Heard]) -> None:
        emotions = await self.appraiser.appraise([heard.text for heard in taken.values()], self.config.patience_seconds)
        for heard, emotion in zip(taken.values(), emotions, strict=True):
            heard.emotion = emotion
        for place, heard in taken.items():
            async with self._writing:
                if place in self._waiting:
                    await self.records.update(heard.user, heard.scope, partial(self._with, heard))

    def _with(self, heard: _Heard, averages: Averages) -> Averages:
        assert heard.emotion
        return averages.at(heard.time, self.config).counting(heard.emotion, heard.thread, heard.position)

    def _now(self, averages: Averages) -> Mood:
        return averages.at(self.clock.now(), self.config).mood()
