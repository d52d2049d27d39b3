"""What REFLECT learns, kept for the later plans of the same audience."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from hubbub.kernel import Agent
from hubbub.schemas import Clock, Erasable, Key, Log, Namespace, Store, Turn

LESSONS = Log("brain", "lessons", str, personal=True)  # (agent, scope kind, scope id)
RECALLED = 8
MAX_LENGTH = 300
KEEP_SECONDS = 90 * 86_400


@dataclass(frozen=True)
class Lessons:
    agent: Agent
    store: Store
    clock: Clock

    async def recall(self, turn: Turn) -> list[str]:
        found = await self.store.read(LESSONS, self._key(turn), limit=RECALLED, reverse=True, audience=turn.audience)
        return [entry.value for entry in reversed(found)]

    async def keep(self, turn: Turn, lessons: Sequence[str]) -> None:
        known, expires = await self.recall(turn), self.clock.now() + KEEP_SECONDS
        for lesson in dict.fromkeys(" ".join(lesson.split())[:MAX_LENGTH] for lesson in lessons):
            if lesson and lesson not in known:
                turn.batch.append(LESSONS, self._key(turn), lesson, provenance=turn.provenance, expires=expires)

    async def erase(self, user: str) -> int:
        return await self.store.erase(LESSONS, (self.agent.id,), user)

    def _key(self, turn: Turn) -> Key:
        return self.agent.id, turn.provenance.scope.kind, turn.provenance.scope.id


@asynccontextmanager
async def open_lessons(agent: Agent, store: Store, clock: Clock) -> AsyncIterator[Lessons]:
    await store.open(Namespace("brain"))
    yield Lessons(agent, store, clock)


@asynccontextmanager
async def eraser(lessons: Lessons) -> AsyncIterator[Erasable]:
    yield lessons
