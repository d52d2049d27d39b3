"""What REFLECT learns, kept in memory for the later plans of the same audience."""

from collections.abc import Sequence
from dataclasses import dataclass

from hubbub.schemas import Memory, Turn

RECALLED = 8
MAX_LENGTH = 300


@dataclass(frozen=True)
class Lessons:
    memory: Memory | None

    async def recall(self, turn: Turn) -> list[str]:
        found = await self.memory.newest(turn.audience, shelf="lessons", limit=RECALLED) if self.memory else ()
        turn.draw_on(user for lesson in found for user in lesson.provenance.sources)
        return [lesson.text for lesson in reversed(found)]

    async def keep(self, turn: Turn, lessons: Sequence[str]) -> None:
        for lesson in dict.fromkeys(" ".join(lesson.split())[:MAX_LENGTH] for lesson in lessons):
            if self.memory and any(map(str.isalnum, lesson)):
                await self.memory.add(turn.batch, lesson, turn.provenance, shelf="lessons")
