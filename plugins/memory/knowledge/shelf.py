"""Documents in the store. Each write stages a change with it, which the index follows."""

from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Literal, TypeVar

import trio
from msgspec.structs import replace

from hubbub.kernel import Agent, suggestion
from hubbub.plugins.memory.knowledge.records import (
    CARDS,
    CHANGES,
    FINDINGS,
    NAMESPACE,
    READERS,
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
    decode,
    encode,
    new_id,
    well_formed,
)

T = TypeVar("T")
Status = Literal["added", "updated", "unchanged"]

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

    async def cards(self, audience: Audience, after: str | None = None) -> AsyncGenerator[Card, None]:
        async with aclosing(self._under(CARDS, (self.agent.id,), self._key(after) if after else None)) as stored:
            async for found in stored:
                if found.value.is_for(audience):
                    yield found.value

    async def text(self, card: Card) -> str | None:
        """None if it has changed since the card was read, as its readers may have too."""
        found = await self.store.get(TEXTS, self._key(card.document.id), audience=OPERATOR)
        return found.value if found and digest(found.value) == card.digest else None

    async def findings(self, document_id: str) -> dict[str, Findings]:
        return {found.key[-1]: found.value async for found in self._under(FINDINGS, self._key(document_id))}

    async def put(self, batch: Batch, document: Document, text: str) -> tuple[Document, Status]:
        """Stage a document, unless it is stored just so. The caller notes the change."""
        text = well_formed(text).replace("\0", "")
        document = self._checked(document, text)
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

    def check_readers(self, readers: Sequence[Scope]) -> None:
        for scope in readers:
            if scope.kind == "role" and scope.id not in self.agent.members:
                raise InputError(f"There is no role `{scope.id}`. {suggestion(scope.id, self.agent.members)}")
            if scope.kind in ("chat", "user") and not all(scope.id.partition(":")[::2]):
                raise InputError(f"Write the {scope.kind} `{scope.id}` as ADAPTER:ID, as `hubbub why` shows it.")

    async def note_readers(self, origins: Sequence[str], readers: Sequence[Scope], closing: Sequence[str]) -> None:
        """They hold for all that is ever read from there. Under `closing`, a path that was opened is so no longer."""
        if readers:
            batch, keys = Batch(), {self._place(PurePath(origin)) for origin in origins}
            for origin in closing:
                async for inner in self._under(READERS, self._place(PurePath(origin))):
                    if is_open(inner.value) and inner.key not in keys:
                        batch.delete(READERS, inner.key)
            for key in keys:
                batch.put(READERS, key, in_order(readers))
            await self.store.commit(batch)

    async def readers_at(self, paths: Sequence[PurePath]) -> tuple[Scope, ...]:
        """Those of the first that has any."""
        for path in dict.fromkeys(paths):
            if found := await self.store.get(READERS, self._place(path)):
                return found.value
        return ()

    def hold(self, batch: Batch, found: Stored[Card]) -> None:
        batch.expect(CARDS, found.key, found.version)

    def amend(self, batch: Batch, found: Stored[Card], card: Card) -> None:
        self.hold(batch, found)
        batch.put(CARDS, found.key, card, provenance=card.provenance)

    def hide(self, batch: Batch, found: Stored[Card], deleted: bool = True) -> None:
        self.amend(batch, found, replace(found.value, document=replace(found.value.document, deleted=deleted)))

    async def erase(self, user: str) -> int:
        counts = [await self.store.erase(table, (self.agent.id,), user) for table in (CARDS, TEXTS, FINDINGS)]
        return counts[0]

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

    def _place(self, path: PurePath) -> Key:
        return self.agent.id, *(path.parts if path.is_absolute() else (".", *path.parts))

    def _checked(self, document: Document, text: str) -> Document:
        limit, name = self.config.max_document_bytes, one_line(document.id)
        if not name or len(name) > MAX_ID:
            raise InputError(f"A document's id has from 1 to {MAX_ID:,} characters, not {len(name):,}.")
        if not text.strip():
            raise InputError("A document needs some text.")
        if len(text.encode()) > limit:
            raise InputError(f"A document holds up to {limit:,} bytes (max_document_bytes).")
        self.check_readers(document.readers)
        try:
            metadata = decode(encode(document.metadata), dict[str, Any])
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"A document's metadata must be JSON: {error}") from None
        return replace(
            document,
            id=name,
            metadata=metadata,
            title=one_line(document.title)[:MAX_TITLE],
            category=one_line(document.category),
            tags=tuple(dict.fromkeys(filter(None, map(one_line, document.tags)))),
            readers=in_order(document.readers),
        )

    async def _under(self, table: Table[T], prefix: Key, after: Key | None = None) -> AsyncGenerator[Stored[T], None]:
        while page := await self.store.scan(table, prefix, after=after, limit=PAGE, audience=OPERATOR):
            for found in page:
                yield found
            after = page[-1].key
            await trio.lowlevel.checkpoint()


def in_order(readers: Sequence[Scope]) -> tuple[Scope, ...]:
    return tuple(sorted({*readers}, key=lambda scope: (scope.kind, scope.id)))


def is_open(readers: Sequence[Scope]) -> bool:
    return any(scope.kind == "agent" for scope in readers)


def lineage(origin: str) -> tuple[PurePath, ...]:
    """A path, and the folders that it lies in, nearest first."""
    return PurePath(origin), *PurePath(origin).parents


def one_line(text: str) -> str:
    return " ".join(well_formed(text).replace("\0", " ").split())


@asynccontextmanager
async def open_shelf(config: Config, agent: Agent, store: Store, clock: Clock) -> AsyncIterator[Shelf]:
    await store.open(NAMESPACE)
    yield Shelf(config, agent, store, clock)
