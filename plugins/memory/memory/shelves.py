"""Memories in the store: reading them within an audience, and staging changes."""

import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, TypeVar, get_args

from msgspec.structs import replace

from hubbub.kernel import Agent
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.memory.memory.records import CHANGES, FACTS, NAMESPACE, PLACES, WITHDRAWN, Place
from hubbub.plugins.memory.memory.settings import Config
from hubbub.plugins.memory.memory.wording import label, one_line
from hubbub.schemas import (
    ABSENT,
    OPERATOR,
    Audience,
    Batch,
    Clock,
    Fact,
    InputError,
    Key,
    Provenance,
    Scope,
    Shelf,
    Store,
    Stored,
    Table,
)

T = TypeVar("T")

MAX_LESSONS = 50
PAGE = 500
WITHDRAWN_SECONDS = 30 * DAY

_ID_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"


@dataclass(frozen=True)
class Shelves:
    config: Config
    agent: Agent
    store: Store
    clock: Clock

    def places(self, audience: Audience, shelves: Sequence[str]) -> list[Place]:
        """The narrowest scope first."""
        scopes = sorted(audience.scopes, key=lambda scope: (scope.kind == "agent", scope.kind != "user", scope.id))
        return [Place(self.agent.id, shelf, scope) for scope in scopes for shelf in shelves]

    async def at(self, place: Place) -> list[Fact]:
        return [found.value async for found in self._under(FACTS, place.key, Audience(frozenset({place.scope})))]

    async def one(self, place: Place, fact_id: str, audience: Audience) -> Fact | None:
        found = await self.store.get(FACTS, (*place.key, fact_id), audience=audience)
        return found.value if found else None

    async def get(self, fact_id: str, audience: Audience) -> Fact | None:
        for place in self.places(audience, get_args(Shelf)):
            if fact := await self.one(place, tidy_id(fact_id), audience):
                return fact
        return None

    async def newest(
        self, audience: Audience, *, shelf: Shelf = "facts", limit: int = 50, offset: int = 0
    ) -> Sequence[Fact]:
        facts = [fact for place in self.places(audience, [shelf]) for fact in await self.at(place)]
        return sorted(facts, key=attrgetter("time"), reverse=True)[offset : offset + limit]

    async def places_of(self, user: str) -> list[Place]:
        return [Place.listed_at(found.key) async for found in self._under(PLACES, (self.agent.id, user), OPERATOR)]

    async def of_user(self, user: str) -> list[Fact]:
        """All that came from them, in whichever chat, the newest first."""
        facts = [fact for place in await self.places_of(user) for fact in await self.at(place)]
        return sorted((fact for fact in facts if user in fact.provenance.sources), key=attrgetter("time"), reverse=True)

    async def add(
        self,
        batch: Batch,
        text: str,
        provenance: Provenance,
        *,
        shelf: Shelf = "facts",
        author: str = "",
        pinned: bool = False,
        time: float | None = None,
        replacing: Sequence[Fact] = (),
    ) -> Fact:
        fact = Fact(
            id="".join(secrets.choice(_ID_LETTERS) for _ in range(6)),
            text=self._checked(text, shelf),
            provenance=provenance,
            time=self.clock.now() if time is None else time,
            shelf=shelf,
            author=label(author),
            pinned=pinned,
        )
        known = await self.at(Place.of(self.agent.id, fact))
        if same := next((old for old in known if _says_the_same(old, fact)), None):
            fact = replace(same, time=max(same.time, fact.time), pinned=same.pinned or pinned)
        else:
            self._make_room(batch, fact, [old for old in known if old not in replacing])
        self._check_pins(fact, [old for old in known if old not in replacing])
        for old in replacing:
            if old.id != fact.id and await self.hold(batch, old):
                self.remove(batch, old)
        return self._put(batch, fact)

    async def update(self, batch: Batch, fact: Fact, text: str, sources: Sequence[str] = ()) -> Fact:
        provenance = Provenance(fact.provenance.scope, tuple(sorted({*fact.provenance.sources, *sources})))
        changed = replace(fact, text=self._checked(text, fact.shelf), provenance=provenance, time=self.clock.now())
        if len(changed.text) > len(fact.text) and fact.pinned:
            self._check_pins(changed, await self.at(Place.of(self.agent.id, fact)))
        if not await self.hold(batch, fact):
            raise InputError(f"The memory {fact.id} has been changed or deleted meanwhile.")
        return self._put(batch, changed)

    async def share(self, batch: Batch, fact: Fact, scope: Scope) -> Fact:
        """A copy with the same id. It keeps the words that were shared, whatever becomes of the original's."""
        copy = replace(fact, provenance=Provenance(scope, fact.provenance.sources))
        self._make_room(batch, copy, [old for old in await self.at(Place.of(self.agent.id, copy)) if old.id != fact.id])
        return self._put(batch, copy)

    async def delete(self, batch: Batch, fact: Fact) -> None:
        self.remove(batch, fact)
        for user in fact.provenance.sources if fact.shelf == "facts" else ():
            self.withdraw(batch, user)
        if fact.provenance.scope.kind == "user":
            for place in await self.places_of(fact.provenance.scope.id):
                copy = await self.one(place, fact.id, OPERATOR)
                if copy and {*fact.provenance.sources} <= {*copy.provenance.sources}:
                    self.remove(batch, copy)

    def remove(self, batch: Batch, fact: Fact) -> None:
        place = Place.of(self.agent.id, fact)
        batch.delete(FACTS, (*place.key, fact.id))
        batch.put(CHANGES, place.key, True)

    async def hold(self, batch: Batch, fact: Fact) -> bool:
        """Whether it still stands as it was read. If so, the batch commits only while it does."""
        key = (*Place.of(self.agent.id, fact).key, fact.id)
        if not (found := await self.store.get(FACTS, key, audience=OPERATOR)) or found.value != fact:
            return False
        batch.expect(FACTS, key, found.version)
        return True

    def withdraw(self, batch: Batch, user: str) -> None:
        """Or the background would learn again what was just deleted, from messages that it has yet to read."""
        now = self.clock.now()
        batch.put(WITHDRAWN, (self.agent.id, user), now, expires=now + WITHDRAWN_SECONDS)

    async def withdrawn(self, batch: Batch, user: str) -> float:
        """Until when their words are off limits. The batch fails if they withdraw more meanwhile."""
        found = await self.store.get(WITHDRAWN, key := (self.agent.id, user))
        batch.expect(WITHDRAWN, key, found.version if found else ABSENT)
        return found.value if found else float("-inf")

    def _put(self, batch: Batch, fact: Fact) -> Fact:
        place = Place.of(self.agent.id, fact)
        batch.put(FACTS, (*place.key, fact.id), fact, provenance=fact.provenance)
        batch.put(CHANGES, place.key, True)
        for user in fact.provenance.sources:
            batch.put(PLACES, place.listing(user), True, provenance=Provenance(place.scope, (user,)))
        return fact

    def _checked(self, text: str, shelf: str) -> str:
        text, limit = one_line(text), self.config.max_fact_characters
        if not text:
            raise InputError("A memory needs some text.")
        if len(text) > limit and shelf == "facts":
            raise InputError(f"A memory holds up to {limit:,} characters (max_fact_characters), not {len(text):,}.")
        return text

    def _check_pins(self, fact: Fact, known: Sequence[Fact]) -> None:
        """Every pin is in every prompt, so there is room for only so many. In a group, each person has their own."""
        others = (old for old in known if old.pinned and old.id != fact.id)
        beside = [
            old for old in others if follows(old.provenance.scope, old.provenance.sources, fact.provenance.sources)
        ]
        most = self.config.pinned_characters
        if fact.pinned and sum(len(each.text) for each in (*beside, fact)) > most:
            remedy = "Keep it without the pin, or delete or shorten a pinned one."
            raise InputError(f"Not kept: pinned facts hold {most:,} characters in all (pinned_characters). {remedy}")

    def _make_room(self, batch: Batch, fact: Fact, known: Sequence[Fact]) -> None:
        """The oldest summaries and lessons give way. A fact never does, since somebody may count on it."""
        config, remedy = self.config, "Delete or merge some first."
        if fact.shelf != "facts":
            most = config.max_summaries if fact.shelf == "summaries" else MAX_LESSONS
            for old in sorted(known, key=attrgetter("time"), reverse=True)[most - 1 :]:
                self.remove(batch, old)
        elif len(known) >= config.max_facts:
            raise InputError(f"The memory here is full, with {len(known):,} facts (max_facts). {remedy}")
        elif fact.provenance.scope.kind == "chat":
            own = sum(not {*old.provenance.sources}.isdisjoint(fact.provenance.sources) for old in known)
            if own >= config.max_facts_per_user:
                raise InputError(f"This user has {own:,} facts here, which is the most (max_facts_per_user). {remedy}")

    async def _under(self, table: Table[T], prefix: Key, audience: Audience) -> AsyncIterator[Stored[T]]:
        page: list[Stored[Any]] = []
        while page := await self.store.scan(
            table, prefix, after=page[-1].key if page else None, limit=PAGE, audience=audience
        ):
            for found in page:
                yield found


def follows(scope: Scope, sources: Sequence[str], users: Sequence[str]) -> bool:
    """Whether a pin is recalled for these users. In a group, one person's do not follow everyone else around."""
    return scope.kind != "chat" or not sources or not {*sources}.isdisjoint(users)


def tidy_id(written: str) -> str:
    """People and models copy an id with its brackets."""
    return one_line(written).strip("[]()#`'\" ").lower()


def _says_the_same(old: Fact, new: Fact) -> bool:
    """Nothing looser will do: "locker 4471" and "locker 4472" are nearly the same text."""
    same_text = old.text.rstrip(".。!").casefold() == new.text.rstrip(".。!").casefold()
    return same_text and old.provenance == new.provenance and (new.shelf != "summaries" or old.time == new.time)


@asynccontextmanager
async def open_shelves(config: Config, agent: Agent, store: Store, clock: Clock) -> AsyncIterator[Shelves]:
    await store.open(NAMESPACE)
    yield Shelves(config, agent, store, clock)
