"""Finding past messages of one chat by their words, meaning, sender and time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from hubbub.kernel import Agent
from hubbub.plugins.memory.common.vectors import probe
from hubbub.plugins.memory.memory.history import ranking
from hubbub.plugins.memory.memory.history.mirror import Mirror
from hubbub.plugins.memory.memory.history.periods import Period, period_in
from hubbub.plugins.memory.memory.settings import Config
from hubbub.schemas import Audience, Clock, Entry, Hit, Key, Where

MAX_QUERY = 2000
MOST_BROWSED = 2000


@dataclass(frozen=True)
class History:
    """It finds what the mirror has indexed."""

    config: Config
    agent: Agent
    mirror: Mirror
    clock: Clock

    async def search(self, chat: str, query: str, audience: Audience, top: int, seconds: float) -> list[Hit]:
        """`seconds` is how long the embedding model may take."""
        now, query = datetime.fromtimestamp(self.clock.now(), ZoneInfo(self.agent.timezone)), query[:MAX_QUERY]
        collection, (period, rest) = self.mirror.collection(chat), period_in(query, now)
        if period:
            hits = await self._timely(collection, query, rest, period, audience, top, seconds)
        else:
            hits = await self._ranked(collection, query, [Where(audience)], None, top, seconds)
        return await self._standing(chat, hits, top)

    async def around(self, chat: str, entry: Entry, audience: Audience, distance: int) -> list[Entry]:
        (window,) = await self.mirror.index.around(self.mirror.collection(chat), [entry], distance, Where(audience))
        return [one for one in window if await self.mirror.stands(chat, one)]

    async def _timely(
        self, collection: Key, query: str, rest: str, period: Period, audience: Audience, top: int, seconds: float
    ) -> list[Hit]:
        """`rest` is the query without the words that name `period`."""
        index, within = self.mirror.index, Where(audience, since=period.since, until=period.until)
        wheres = [Where(audience), Where(audience, since=period.since, until=period.until + ranking.AFTERMATH)]
        if not await index.count(collection, within):  # it may be quoting someone, as in "see you on 7 May"
            return await self._ranked(collection, query, wheres, period, top, seconds)
        if period.kind == "doubtful":  # so both readings get their say
            hits = await self._ranked(collection, query, wheres, period, top, seconds)
            if any(period.since <= hit.entry.time < period.until for hit in hits[:top]):
                return hits
            return hits[: (top + 1) // 2] + await self._longest(collection, within)
        if period.kind == "date" and index.terms(rest):
            return await self._ranked(collection, rest, wheres, period, top, seconds)
        hits = await self._ranked(collection, rest, [within], None, top, seconds)
        return hits or await self._longest(collection, within)

    async def _ranked(
        self, collection: Key, query: str, wheres: Sequence[Where], period: Period | None, top: int, seconds: float
    ) -> list[Hit]:
        index, settings, terms = self.mirror.index, self.config.history, {*self.mirror.index.terms(query)}
        most = max(settings.candidates, top)
        vector = await probe(self.mirror.embedder, query, seconds) if terms else None
        matched = [hit for where in wheres for hit in await index.match(collection, query, where, most)]
        near = [hit for where in wheres if vector for hit in await index.nearest(collection, *vector, where, most)]
        own = ranking.own_scores(matched, near, settings.weights)
        found = {hit.entry.id: hit.entry for hit in (*matched, *near) if hit.entry.id in own}
        windows = await index.around(collection, [*found.values()], ranking.REACH, wheres[0])
        names = {entry.title for window in windows for entry in window}
        senders = {name for name in names if not terms.isdisjoint(index.terms(name))}
        return ranking.ranked(own, dict(zip(found, windows, strict=True)), senders, period, settings.weights)

    async def _longest(self, collection: Key, where: Where) -> list[Hit]:
        """For a query that says when, and has no word that was said then."""
        entries = await self.mirror.index.browse(collection, where, limit=MOST_BROWSED)
        return [Hit(entry, 0.0) for entry in sorted(entries, key=lambda entry: -len(entry.text))]

    async def _standing(self, chat: str, hits: Sequence[Hit], top: int) -> list[Hit]:
        kept: list[Hit] = []
        for hit in hits:
            if len(kept) < top and await self.mirror.stands(chat, hit.entry):
                kept.append(hit)
        return kept
