"""Finding memories. The index only proposes ids: each fact is then read from the store, within the audience."""

from collections.abc import Sequence
from dataclasses import dataclass

import trio

from hubbub.kernel import Instance
from hubbub.plugins.memory.common.indexes import chosen
from hubbub.plugins.memory.common.vectors import Probe, embed_missing, probe
from hubbub.plugins.memory.memory.records import CHANGES, PINNED, Place, entry_of
from hubbub.plugins.memory.memory.relevance import Candidate, relevant
from hubbub.plugins.memory.memory.settings import Config
from hubbub.plugins.memory.memory.shelves import PAGE, Shelves, follows
from hubbub.schemas import OPERATOR, Audience, Embedder, EmbeddingError, Entry, Fact, Index, Store, Where

CANDIDATES = 20  # beyond the limit, from each place
EMBEDDING_SECONDS = 3
MAX_QUERY = 2000


@dataclass
class Finder:
    config: Config
    instance: Instance
    shelves: Shelves
    store: Store
    indexes: Sequence[Index]
    embedder: Embedder | None

    def __post_init__(self) -> None:
        self.index = chosen(self.indexes, self.config.index, 0)
        self._catching_up = trio.Lock()

    async def stocked(self, audience: Audience, shelves: Sequence[str]) -> list[Place]:
        """The places that were ever written to, with their index up to date. With none, the index stays shut."""
        return [place for place in self.shelves.places(audience, shelves) if await self.catch_up(place)]

    async def catch_up(self, place: Place) -> bool:
        if not (changed := await self.store.get(CHANGES, place.key)):
            return False
        if (await self.index.marks(place.collection)).get("version") != str(changed.version):
            async with self._catching_up:
                await self._mirror(place)
        return True

    async def _mirror(self, place: Place) -> None:
        changed = await self.store.get(CHANGES, place.key)  # first, so that a later change is noticed again
        wanted = {fact.id: entry_of(fact) for fact in await self.shelves.at(place)}
        held: dict[str, Entry] = {}
        page: Sequence[Entry] = ()
        while page := await self.index.browse(
            place.collection, Where(OPERATOR), after=page[-1] if page else None, limit=PAGE
        ):
            held |= {entry.id: entry for entry in page}
        await self.index.write(
            place.collection,
            [entry for entry in wanted.values() if held.get(entry.id) != entry],
            delete=sorted(held.keys() - wanted.keys()),
            marks={"version": str(changed.version) if changed else ""},
        )

    async def erase(self, user: str) -> None:
        async with self._catching_up:  # or one that is under way would put their facts back
            for index in self.indexes:  # one that is no longer in use may still hold some
                await index.erase(("memory", self.shelves.agent.id), user)

    async def search(self, query: str, places: Sequence[Place], audience: Audience, limit: int) -> list[Fact]:
        if not places or not (query := query[:MAX_QUERY].strip()):
            return []
        vector = await self._probe(query, places)
        candidates = [one for place in places for one in await self._candidates(query, vector, place, audience, limit)]
        return relevant(candidates, self.config.min_similarity)[:limit]

    async def pinned(self, places: Sequence[Place], audience: Audience, users: Sequence[str]) -> list[Fact]:
        where, most = Where(audience, labels=(PINNED,)), self.config.max_facts
        entries = [
            (place, entry)
            for place in places
            for entry in await self.index.browse(place.collection, where, limit=most)
            if follows(place.scope, entry.sources, users)
        ]
        return [fact for place, entry in entries if (fact := await self.shelves.one(place, entry.id, audience))]

    async def _probe(self, query: str, places: Sequence[Place]) -> Probe | None:
        if not self.embedder or not (vector := await probe(self.embedder, query, EMBEDDING_SECONDS)):
            return None
        try:
            with trio.move_on_after(EMBEDDING_SECONDS):  # the next search goes on with the rest
                for place in places:
                    await embed_missing(self.index, self.embedder, place.collection)
        except EmbeddingError as error:
            self.instance.log.warning("some memories have no vector yet", extra={"error": error})
        return vector

    async def _candidates(
        self, query: str, vector: Probe | None, place: Place, audience: Audience, limit: int
    ) -> list[Candidate]:
        where, most, terms = Where(audience), limit + CANDIDATES, {*self.index.terms(query)}
        matched = {hit.entry.id: hit.entry for hit in await self.index.match(place.collection, query, where, most)}
        near = await self.index.nearest(place.collection, *vector, where, most) if vector else ()
        similarity = {hit.entry.id: max(hit.score, 0.0) for hit in near}
        # The index can match where no whole term does, as with one Chinese character of a word.
        shared = {name: terms & {*self.index.terms(entry.passage)} or {query} for name, entry in matched.items()}
        return [
            Candidate(fact, shared.get(fact_id, frozenset()), similarity.get(fact_id, 0.0))
            for fact_id in {**matched, **similarity}
            if (fact := await self.shelves.one(place, fact_id, audience))
        ]
