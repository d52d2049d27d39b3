"""A search: words, meaning and titles are fused, the graph is walked, and the best children grow into passages."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import trio

from hubbub.plugins.memory.common.vectors import Probe, probe
from hubbub.plugins.memory.knowledge import ranking
from hubbub.plugins.memory.knowledge.chunks import opening, tokens
from hubbub.plugins.memory.knowledge.entries import position
from hubbub.plugins.memory.knowledge.graph import Step, Walk
from hubbub.plugins.memory.knowledge.mirror import Mirror
from hubbub.plugins.memory.knowledge.ranking import Candidate, Ranked
from hubbub.plugins.memory.knowledge.settings import Config
from hubbub.schemas import EmbeddingError, Entry, Hit, Passage, Reason, Reranker, Where

MAX_QUERY = 2000
MOST_CANDIDATES = 5000
SURE_RARITY = 8  # of a title's terms together, from which a query that has them surely means it
SHORT_TOKENS = 30  # under which two texts may be equal by chance, and their titles tell them apart
LEAST_TOKENS = 40


@dataclass(frozen=True)
class Wanted:
    top: int
    threshold: float = 0.0
    per_document: int = 1
    max_tokens: int | None = None


@dataclass(frozen=True)
class Searcher:
    """It finds what the mirror has indexed, and shows only what the store still has for the audience."""

    config: Config
    mirror: Mirror
    reranker: Reranker | None

    async def search(self, query: str, where: Where, wanted: Wanted, seconds: float) -> list[Passage]:
        """`seconds` is how long each of the embedding model and the reranker may take."""
        if not (query := query[:MAX_QUERY].strip()) or not await self.mirror.shelf.newest_change():
            return []
        vector = await probe(self.mirror.embedder if self.config.weights.meaning else None, query, seconds)
        most = max(self.config.candidates, 2 * wanted.top)
        while True:
            pool = _Pool(self.config, self.mirror, query, where, vector)
            ranked = await pool.ranked(most)
            # One long document may have filled the pool.
            if len({one.entry.group for one, _ in ranked}) >= wanted.top or not pool.full or most >= MOST_CANDIDATES:
                return await self._passages(await self._reranked(query, ranked, seconds), where, wanted)
            most *= 5

    async def _reranked(self, query: str, ranked: list[Ranked], seconds: float) -> list[Ranked]:
        share, judged = self.config.weights.rerank, ranked[: self.config.rerank_candidates]
        if not self.reranker or not share or not judged:
            return ranked
        texts = [one.entry.passage for one, _ in judged]
        try:
            with trio.fail_after(seconds):
                return ranking.reranked(ranked, await self.reranker.rerank(query, texts), share)
        except (EmbeddingError, trio.TooSlowError) as error:
            self.mirror.instance.log.warning("searching without the reranker", extra={"error": str(error) or "late"})
            return ranked

    async def _passages(self, ranked: Sequence[Ranked], where: Where, wanted: Wanted) -> list[Passage]:
        passages, taken, seen, parents = list[Passage](), Counter[str](), list[str](), set[tuple[str, int]]()
        room = float("inf") if wanted.max_tokens is None else wanted.max_tokens
        for one in ranked:
            if len(passages) >= wanted.top or one.score < wanted.threshold or (passages and room < LEAST_TOKENS):
                break
            entry, place = one.candidate.entry, position(one.candidate.entry)
            if taken[entry.group] >= wanted.per_document or (entry.group, place.first) in parents:
                continue
            found = await self.mirror.shelf.card(entry.group, where.audience)
            if not found or found.value.document.deleted or found.value.digest != place.digest:
                continue
            document, parent = found.value.document, await self._parent(entry, where)
            text = next((text for text in (parent, entry.text) if tokens(text) <= room), "") or opening(
                entry.text, room
            )
            compared = text if tokens(text) >= SHORT_TOKENS else f"{document.title} {text}"
            if ranking.repeats(compared, seen, self.config.duplicate_overlap):
                continue
            if text == parent and self.config.expand:
                parents.add((entry.group, place.first))
            seen.append(compared)
            taken[entry.group] += 1
            room -= tokens(text)
            passages.append(
                Passage(
                    id=document.id,
                    title=document.title,
                    text=text.strip(),
                    score=round(one.score, 4),
                    section=place.section,
                    page=place.page,
                    sources=document.sources,
                    explanation=tuple(Reason(r.signal, round(r.points, 4), r.detail) for r in one.reasons),
                )
            )
        return passages

    async def _parent(self, entry: Entry, where: Where) -> str:
        place = position(entry)
        if not self.config.expand or place.first == place.last:
            return entry.text
        (window,) = await self.mirror.index.around(self.mirror.collection, [entry], place.last - place.first, where)
        return "".join(child.text for child in window if child.data == entry.data)  # an edit may be half indexed


class _Pool:
    """The candidates of one search."""

    def __init__(self, config: Config, mirror: Mirror, query: str, where: Where, vector: Probe | None) -> None:
        self._index, self._collection, self._weights = mirror.index, mirror.collection, config.weights
        self._query, self._where, self._vector, self._plan = query, where, vector, mirror.contract.query
        self._walk = Walk(mirror.index, mirror.collection, where, mirror.contract, query)
        self._terms = frozenset(mirror.index.terms(query))
        self._candidates: dict[str, Candidate] = {}
        self._rarity: dict[str, float] = {}
        self._new: list[str] = []
        self._least = 0.0
        self.full = False

    async def ranked(self, most: int) -> list[Ranked]:
        await self._gather(most)
        ranked, walked = await self._scored(await self._walk.from_query() if self._plan.hops else ()), set[str]()
        for _ in range(self._plan.hops):
            seeds = [one.entry for one, reasons in ranked if reasons and one.entry.id not in walked][: self._plan.seeds]
            walked |= {seed.id for seed in seeds}
            ranked = await self._scored([step for seed in seeds for step in await self._walk.from_passage(seed)])
        return ranking.calibrated(ranked, self._terms)

    async def _gather(self, most: int) -> None:
        index, collection = self._index, self._collection
        near: list[Hit] = []

        async def meanwhile() -> None:
            near.extend(await index.nearest(collection, *self._vector, self._where, most) if self._vector else ())
            self._rarity = dict(await index.rarity(collection, sorted(self._terms)))

        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(meanwhile)
                matched = await index.match(collection, self._query, self._where, most)
        except ExceptionGroup as group:  # callers expect the index's own error
            raise group.exceptions[0] from None
        self.full = most in (len(matched), len(near))
        self._least = matched[-1].score if matched else 0.0
        for hit in matched:
            self._add(hit.entry).bm25 = hit.score
        for hit in near:
            self._add(hit.entry).cosine = hit.score
        for entry, span in await self._walk.named() if self._weights.title else ():
            rarity = sum(self._rarity.get(term, 0) for term in index.terms(entry.title.partition(" > ")[0]))
            self._add(entry).named = min(rarity / SURE_RARITY, 1) * (1 if span.proper else 0.5)

    def _add(self, entry: Entry) -> Candidate:
        if entry.id not in self._candidates:
            self._candidates[entry.id] = Candidate(entry)
            self._new.append(entry.id)
        return self._candidates[entry.id]

    async def _scored(self, steps: Sequence[Step]) -> list[Ranked]:
        for entry, edge in steps:
            self._add(entry).edges.append(edge)
        if self._new:
            await self._measure(self._new)
            self._new = []
        return ranking.connected(ranking.fused(self._candidates, self._weights), self._rarity, self._weights)

    async def _measure(self, names: Sequence[str]) -> None:
        """What was found in one way may be fairly good in the others."""
        for name, terms in (await self._index.shared(self._collection, sorted(self._terms), names)).items():
            one, estimate = self._candidates[name], sum(self._rarity.get(term, 0) for term in sorted(terms))
            one.terms, one.bm25 = terms, one.bm25 or min(estimate, self._least)
        if self._vector and (unknown := [name for name in names if self._candidates[name].cosine is None]):
            for name, cosine in (await self._index.similarity(self._collection, *self._vector, unknown)).items():
                self._candidates[name].cosine = cosine
