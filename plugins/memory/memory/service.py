"""`Memory` as other plugins see it, and what it shows and erases of one user."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from hubbub.plugins.memory.memory.finder import Finder
from hubbub.plugins.memory.memory.records import CHANGES, FACTS, PLACES
from hubbub.plugins.memory.memory.shelves import Shelves
from hubbub.plugins.memory.memory.wording import day_of
from hubbub.schemas import Audience, Batch, Disclosing, Erasable, Fact, Memory, Phrase, Shelf

ALSO = Phrase(
    "Daily summaries that draw on your messages: {summaries}. Lessons from your tasks: {lessons}.",
    "用到你消息的每日摘要：{summaries} 条。从你的任务中总结的经验：{lessons} 条。",
)
_WHERE = {
    "user": Phrase("private", "私聊"),
    "chat": Phrase("in {chat}", "群 {chat}"),
    "agent": Phrase("every chat", "所有聊天"),
}


@dataclass(frozen=True)
class _SearchedShelves(Shelves):
    finder: Finder

    async def search(
        self, query: str, audience: Audience, *, shelves: Sequence[Shelf] = ("facts", "summaries"), limit: int = 10
    ) -> Sequence[Fact]:
        return await self.finder.search(query, await self.finder.stocked(audience, shelves), audience, limit)

    async def erase(self, user: str) -> int:
        store, agent = self.store, self.agent.id
        self.withdraw(batch := Batch(), user)
        await store.commit(batch)
        places, batch = await self.places_of(user), Batch()
        count = await store.erase(FACTS, (agent,), user)
        for place in places:  # another process may be about to index what it read before
            batch.put(CHANGES, place.key, True)
        await store.commit(batch)
        await store.erase(PLACES, (agent, user), user)
        await self.finder.erase(user)
        return count


@asynccontextmanager
async def open_memory(shelves: Shelves, finder: Finder) -> AsyncIterator[Memory]:
    yield _SearchedShelves(shelves.config, shelves.agent, shelves.store, shelves.clock, finder)


@dataclass(frozen=True)
class Dossiers(Erasable, Disclosing):
    shelves: Shelves
    memory: Memory

    async def disclose(self, user: str) -> Phrase | None:
        """A summary is only counted: it tells of other people too, in a group that this user may have left."""
        kept = await self.shelves.of_user(user)
        lines = [self._line(fact) for fact in kept if fact.shelf == "facts"]
        counts = {shelf: sum(fact.shelf == shelf for fact in kept) for shelf in ("summaries", "lessons")}
        lines += [ALSO.format(**counts)] * any(counts.values())
        return Phrase("\n".join(line.en for line in lines), "\n".join(line.zh for line in lines)) if lines else None

    async def erase(self, user: str) -> int:
        return await self.memory.erase(user)

    def _line(self, fact: Fact) -> Phrase:
        scope, day = fact.provenance.scope, day_of(fact.time, self.shelves.agent.timezone)
        where = _WHERE.get(scope.kind, _WHERE["chat"]).format(chat=scope.id)
        return Phrase(f"[{fact.id}] {fact.text} ({where.en}, {day})", f"[{fact.id}] {fact.text}（{where.zh}，{day}）")
