"""Documents in the store. Each write stages a change with it, which the index follows."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Literal, TypeVar

import trio
from msgspec.structs import replace

from hubbub.kernel import Agent
from hubbub.plugins.memory.knowledge.records import (
    CARDS,
    CHANGES,
    FINDINGS,
    NAMESPACE,
    TEXTS,
    Card,
    Change,
    Findings,
    digest,
)
from hubbub.plugins.memory.knowledge.settings import Config
from hubbub.schemas import (
    OPERATOR,
    Audience,
    Batch,
    Clock,
    Document,
    InputError,
    Key,
    Scope,
    Store,
    Stored,
    Table,
    new_id,
    well_formed,
)

T = TypeVar("T")

PAGE = 200
MAX_ID = 1000
MAX_TITLE = 300
KEPT_CHANGES = 500  # an index that is further behind is rebuilt


@dataclass
class Shelf:
    config: Config
    agent: Agent
    store: Store
    clock: Clock
    changed: trio.Event = field(default_factory=trio.Event)
    """Set by this process's writes. Whoever waits on it renews it."""

    async def card(self, document_id: str, audience: Audience) -> Stored[Card] | None:
        found = await self.store.get(CARDS, self._key(document_id), audience=OPERATOR)
        return found if found and found.value.is_for(audience) else None

    async def cards(self, audience: Audience, after: str | None = None) -> AsyncIterator[Card]:
        async for found in self._under(CARDS, (self.agent.id,), None if after is None else self._key(after)):
            if found.value.is_for(audience):
                yield found.value

    async def text(self, card: Card) -> str | None:
        """None if it has changed since the card was read, as its readers may have too."""
        found = await self.store.get(TEXTS, self._key(card.document.id), audience=OPERATOR)
        return found.value if found and digest(found.value) == card.digest else None

    async def findings(self, document_id: str) -> dict[str, Findings]:
        return {found.key[-1]: found.value async for found in self._under(FINDINGS, self._key(document_id))}

    async def put(self, batch: Batch, document: Document, text: str) -> tuple[Document, Literal["added", "updated", "unchanged"]]:
        """Stage a document, unless it is stored just so. The caller notes the change."""
        document, text = self._checked(document, text := well_formed(text).replace("\0", "")), text
        old = found.value if (found := await self.card(document.id, OPERATOR)) else None
        readers = document.readers or (old.document.readers if old else (Scope("agent", self.agent.id),))
        card = Card(replace(document, readers=readers, time=self.clock.now()), digest(text))
        if old and old.digest == card.digest:
            if digest(replace(card.document, time=old.document.time)) == digest(old.document):
                return old.document, "unchanged"
            card = replace(card, extracted=old.extracted)
        batch.put(CARDS, key := self._key(document.id), card, provenance=card.provenance)
        batch.put(TEXTS, key, text, provenance=card.provenance)
        return card.document, "updated" if old else "added"

    def amend(self, batch: Batch, found: Stored[Card], card: Card) -> None:
        batch.expect(CARDS, found.key, found.version)
        batch.put(CARDS, found.key, card, provenance=card.provenance)

    def hide(self, batch: Batch, found: Stored[Card], deleted: bool = True) -> None:
        self.amend(batch, found, replace(found.value, document=replace(found.value.document, deleted=deleted)))

    async def remove(self, batch: Batch, document_id: str) -> None:
        batch.delete(CARDS, key := self._key(document_id))
        batch.delete(TEXTS, key)
        for chunk in await self.findings(document_id):
            batch.delete(FINDINGS, (*key, chunk))

    def note(self, batch: Batch, document_ids: Sequence[str]) -> Batch:
        batch.append(CHANGES, (self.agent.id,), Change(new_id(), tuple(document_ids)))
        batch.after_commit(lambda: self.changed.set())
        return batch

    async def newest_change(self) -> Stored[Change] | None:
        return next(iter(await self.store.read(CHANGES, (self.agent.id,), limit=1, reverse=True)), None)

    async def changes_from(self, position: int) -> list[Stored[Change]]:
        return await self.store.read(CHANGES, (self.agent.id,), after=position - 1, limit=PAGE)

    async def trim_changes(self) -> None:
        batch, key = Batch(), (self.agent.id,)
        for old in (await self.store.read(CHANGES, key, limit=KEPT_CHANGES + PAGE, reverse=True))[KEPT_CHANGES:]:
            batch.remove(CHANGES, key, old.version)
        if batch.writes:
            await self.store.commit(batch, durable=False)

    def _key(self, document_id: str) -> Key:
        return self.agent.id, one_line(document_id)

    def _checked(self, document: Document, text: str) -> Document:
        limit, name = self.config.max_document_bytes, one_line(document.id)
        if not name or len(name) > MAX_ID:
            raise InputError(f"A document's id has from 1 to {MAX_ID:,} characters, not {len(name):,}.")
        if not text.strip():
            raise InputError("A document needs some text.")
        if len(text.encode()) > limit:
            raise InputError(f"A document holds up to {limit:,} bytes (max_document_bytes).")
        try:
            digest(document.metadata)
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"A document's metadata must be JSON: {error}") from None
        return replace(
            document,
            id=name,
            title=one_line(document.title)[:MAX_TITLE],
            category=one_line(document.category),
            tags=tuple(dict.fromkeys(filter(None, map(one_line, document.tags)))),
            readers=tuple(sorted({*document.readers}, key=lambda scope: (scope.kind, scope.id))),
        )

    async def _under(self, table: Table[T], prefix: Key, after: Key | None = None) -> AsyncIterator[Stored[T]]:
        while page := await self.store.scan(table, prefix, after=after, limit=PAGE, audience=OPERATOR):
            for found in page:
                yield found
            after = page[-1].key
            await trio.lowlevel.checkpoint()


def one_line(text: str) -> str:
    return " ".join(well_formed(text).replace("\0", " ").split())


@asynccontextmanager
async def open_shelf(config: Config, agent: Agent, store: Store, clock: Clock) -> AsyncIterator[Shelf]:
    await store.open(NAMESPACE)
    yield Shelf(config, agent, store, clock)
