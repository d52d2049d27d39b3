"""Keeping the index in step with the store, in small steps that any process can take up from its marks."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass

import trio

from hubbub.kernel import Instance
from hubbub.plugins.memory.common.indexes import chosen
from hubbub.plugins.memory.common.vectors import embed_missing
from hubbub.plugins.memory.knowledge.chunks import chunked
from hubbub.plugins.memory.knowledge.contract import Contract, load, locate
from hubbub.plugins.memory.knowledge.entries import FORMAT, entries_of
from hubbub.plugins.memory.knowledge.records import Change, digest
from hubbub.plugins.memory.knowledge.settings import Config
from hubbub.plugins.memory.knowledge.shelf import PAGE, Shelf
from hubbub.schemas import OPERATOR, Embedder, EmbeddingError, Entry, Index, InputError, Stored

Progress = Callable[[int], object]


@dataclass
class Mirror:
    config: Config
    instance: Instance
    shelf: Shelf
    indexes: Sequence[Index]
    embedder: Embedder | None

    def __post_init__(self) -> None:
        self.index = chosen(self.indexes, self.config.index, -1)  # one that was added to the store's own
        self.collection = "knowledge", self.shelf.agent.id
        self.writing = trio.Lock()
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

    async def embed(self, progress: Progress = int) -> bool:
        """False if the model failed."""
        if not self.embedder or not await self.shelf.newest_change():
            return True
        try:
            async with self._embedding:
                state = await self.embedder.model(), dict(await self.index.marks(self.collection))
                if state != self._embedded:
                    await embed_missing(self.index, self.embedder, self.collection, progress)
                    self._embedded = state
        except EmbeddingError as error:
            self.instance.log.warning("some passages have no vector yet", extra={"error": str(error)})
            return False
        return True

    async def _step(self) -> int | None:
        """How many documents it wrote, or None if there was nothing to do."""
        if not (newest := await self.shelf.newest_change()):
            return None  # and the index stays shut
        marks, layout = await self.index.marks(self.collection), self._layout()
        if (followed := marks.get("change", "0:")) != _mark(newest):
            changes = await self.shelf.changes_from(int(followed.partition(":")[0]))
            if changes and _mark(changes[0]) == followed:
                return await self._follow(changes[1:], {} if marks.get("layout") == layout else {"layout": ""})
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
        return await self._rebuild(after if begun == layout else None, layout)

    async def _follow(self, changes: Sequence[Stored[Change]], marks: dict[str, str]) -> int:
        documents: dict[str, None] = {}
        for change in changes:
            documents |= dict.fromkeys(change.value.documents)
            marks["change"] = _mark(change)
            if len(documents) >= PAGE:
                break
        return await self._write([*documents], marks)

    async def _rebuild(self, after: str | None, layout: str) -> int:
        documents = []
        async with aclosing(self.shelf.cards(OPERATOR, after)) as cards:
            async for card in cards:
                documents.append(card.document.id)
                if len(documents) == PAGE:
                    return await self._write(documents, {"layout": "", "rebuilt": f"{layout}:{documents[-1]}"})
        return await self._write(documents, {"layout": layout, "rebuilt": ""})

    async def _write(self, documents: Sequence[str], marks: Mapping[str, str]) -> int:
        config, graph, read = self.config, self.contract.graph, []
        for name in documents:
            found = await self.shelf.card(name, OPERATOR)
            if found and not found.value.document.deleted and (text := await self.shelf.text(found.value)):
                read.append((found.value, text, await self.shelf.findings(name)))

        def cut() -> list[Entry]:
            return [
                entry
                for card, text, findings in read
                for entry in entries_of(card, chunked(text, config.parent_tokens, config.child_tokens), findings, graph)
            ]

        entries = await trio.to_thread.run_sync(cut, abandon_on_cancel=True)
        await self.index.write(self.collection, entries, delete_groups=documents, marks=marks)
        return len(documents)

    def _layout(self) -> str:
        """Changes whenever the same documents would give other entries."""
        graph = self.contract.graph
        return digest(FORMAT, self.config.parent_tokens, self.config.child_tokens, graph.aliases, graph.ignore)


def _mark(change: Stored[Change]) -> str:
    return f"{change.version}:{change.value.id}"
