"""Keeping the index in step with the store, in small steps that any process can take up from its marks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from itertools import chain, islice

import trio

from hubbub.kernel import Instance
from hubbub.plugins.memory.common.indexes import chosen
from hubbub.plugins.memory.common.vectors import embed_missing
from hubbub.plugins.memory.knowledge.chunks import chunked
from hubbub.plugins.memory.knowledge.contract import Contract, load, locate
from hubbub.plugins.memory.knowledge.entries import FORMAT, entries_of
from hubbub.plugins.memory.knowledge.errand import Errand
from hubbub.plugins.memory.knowledge.records import Card, Change, Findings, digest
from hubbub.plugins.memory.knowledge.settings import Config
from hubbub.plugins.memory.knowledge.shelf import PAGE, Shelf
from hubbub.schemas import OPERATOR, Embedder, EmbeddingError, Entry, Index, InputError, Stored, Where

Progress = Callable[[int], object]

# Of one write, which other writers wait for and which a server must hold in memory.
MOST_CHARACTERS = 200_000
MOST_ENTRIES = 500


@dataclass
class Mirror:
    config: Config
    instance: Instance
    shelf: Shelf
    indexes: Sequence[Index]
    embedder: Embedder | None
    nursery: trio.Nursery

    def __post_init__(self) -> None:
        self.index = chosen(self.indexes, self.config.index, -1)  # one that was added to the store's own
        self.collection = "knowledge", self.shelf.agent.id
        self.writing = trio.Lock()
        self.indexing = Errand(self.catch_up, self.nursery, self.instance.log)
        self.embedding = Errand(self.embed, self.nursery, self.instance.log)
        self._embedding = trio.Lock()
        self._contract_path = locate(self.config.contract, self.instance.folder)
        self._contract_time, self._contract = self._contract_path.stat().st_mtime_ns, load(self._contract_path)
        self._laid_out = ""
        self._embedded: tuple[str, Mapping[str, str]] | None = None

    @property
    def contract(self) -> Contract:
        """As it was last saved without a fault."""
        with suppress(OSError):  # an editor may be replacing it
            if (saved := self._contract_path.stat().st_mtime_ns) != self._contract_time:
                try:
                    self._contract_time = saved
                    self._contract = load(self._contract_path)
                except InputError as error:
                    self.instance.log.error("the contract stays as it was", extra={"error": str(error)})
        return self._contract

    async def catch_up(self, progress: Progress = int) -> None:
        while True:
            async with self.writing:
                if (done := await self._step()) is None:
                    return
            progress(done)

    async def embed(self, progress: Progress = int) -> None:
        if not self.embedder or not await self.shelf.newest_change():
            return
        try:
            async with self._embedding:
                state = await self.embedder.model(), dict(await self.index.marks(self.collection))
                if state != self._embedded:
                    await embed_missing(self.index, self.embedder, self.collection, progress)
                    self._embedded = state
        except EmbeddingError as error:
            self.instance.log.warning("some passages have no vector yet", extra={"error": str(error)})

    async def _step(self) -> int | None:
        """How many documents it wrote, or None if there was nothing to do."""
        if not (newest := await self.shelf.newest_change()):
            return None  # and the index stays shut
        marks, layout = await self.index.marks(self.collection), self._layout()
        if (followed := marks.get("change", "0:")) != _mark(newest):
            changes = await self.shelf.changes_from(int(followed.partition(":")[0]))
            if changes and _mark(changes[0]) == followed:
                mixed = {} if marks.get("layout") == layout else {"layout": ""}
                return await self._follow(changes[1:], {"change": followed, **mixed})
            # The index is new, far behind, or was made from another store.
            await self.index.drop(self.collection)
            await self.index.write(self.collection, marks={"change": _mark(newest)})
            self._laid_out, self._embedded = "", None
            return 0
        # Only once, or two processes with different settings would undo each other's work for ever.
        if marks.get("layout") == layout or (self._laid_out == layout and marks.keys() & {"layout", "rebuilt"}):
            self._laid_out = layout
            return None
        begun, _, after = marks.get("rebuilt", "").partition(":")
        return await self._rebuild(after if begun == layout else None, layout, followed)

    async def _follow(self, changes: Sequence[Stored[Change]], start: Mapping[str, str]) -> int:
        documents, end = dict[str, None](), {}
        for change in changes:
            documents |= dict.fromkeys(change.value.documents)
            end["change"] = _mark(change)
            if len(documents) >= PAGE:
                break
        return await self._write([*documents], start, end)

    async def _rebuild(self, after: str | None, layout: str, followed: str) -> int:
        documents, end = [], {"layout": layout, "rebuilt": ""}
        async with aclosing(self.shelf.cards(OPERATOR, after)) as cards:
            async for card in cards:
                documents.append(card.document.id)
                if len(documents) == PAGE:
                    end = {"rebuilt": f"{layout}:{documents[-1]}"}
                    break
        return await self._write(documents, {"change": followed, "layout": ""}, end)

    async def _write(self, documents: Sequence[str], start: Mapping[str, str], end: Mapping[str, str]) -> int:
        """Each write sets the marks `start` again: if another process has gone further, it may undo that work."""
        groups, held, size = list[str](), list[Iterator[Entry]](), 0

        async def flush(marks: Mapping[str, str]) -> None:
            entries = await trio.to_thread.run_sync(lambda: [*chain(*held)], abandon_on_cancel=True)
            await self.index.write(self.collection, entries, delete_groups=groups, marks=marks)

        for name in documents:
            entries, length = await self._read(name)
            if length > MOST_CHARACTERS or (not length and await self._was_long(name)):
                await self._write_long(name, entries, start)
                continue
            groups.append(name)
            held.append(entries)
            if (size := size + length) > MOST_CHARACTERS:
                await flush(start)
                groups, held, size = [], [], 0
        await flush({**start, **end})
        return len(documents)

    async def _write_long(self, name: str, entries: Iterator[Entry], marks: Mapping[str, str]) -> None:
        index, kept, last = self.index, set[str](), None
        while part := await trio.to_thread.run_sync(lambda: [*islice(entries, MOST_ENTRIES)], abandon_on_cancel=True):
            await index.write(self.collection, part, marks=marks)
            kept.update(entry.id for entry in part)
        while page := await index.browse(self.collection, Where(OPERATOR), group=name, after=last, limit=MOST_ENTRIES):
            if stale := [entry.id for entry in page if entry.id not in kept]:
                await index.write(self.collection, delete=stale, marks=marks)
            last = page[-1]

    async def _was_long(self, name: str) -> bool:
        beyond = Entry(id="", text="", readers=(), group=name, place=MOST_ENTRIES)
        return bool(await self.index.browse(self.collection, Where(OPERATOR), group=name, after=beyond, limit=1))

    async def _read(self, name: str) -> tuple[Iterator[Entry], int]:
        """A document's entries, which block as they are made, and its length."""
        config, graph = self.config, self.contract.graph

        def entries(card: Card, text: str, findings: Mapping[str, Findings]) -> Iterator[Entry]:
            yield from entries_of(card, chunked(text, config.parent_tokens, config.child_tokens), findings, graph)

        found = await self.shelf.card(name, OPERATOR)
        if found and not found.value.document.deleted and (text := await self.shelf.text(found.value)):
            return entries(found.value, text, await self.shelf.findings(name)), len(text)
        return iter(()), 0

    def _layout(self) -> str:
        """Changes whenever the same documents would give other entries."""
        graph = self.contract.graph
        return digest(FORMAT, self.config.parent_tokens, self.config.child_tokens, graph.aliases, graph.ignore)


def _mark(change: Stored[Change]) -> str:
    return f"{change.version}:{change.value.id}"
