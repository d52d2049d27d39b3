"""`Knowledge` as other plugins see it, and what it shows and erases of one user."""

import math
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import trio

from hubbub.plugins.memory.knowledge.entries import labels
from hubbub.plugins.memory.knowledge.ingest import Filing, Ingestion, files_under
from hubbub.plugins.memory.knowledge.mirror import Mirror
from hubbub.plugins.memory.knowledge.records import digest
from hubbub.plugins.memory.knowledge.search import Searcher, Wanted
from hubbub.plugins.memory.knowledge.shelf import Shelf, in_order, one_line
from hubbub.schemas import (
    OPERATOR,
    Audience,
    Batch,
    Disclosing,
    Document,
    Erasable,
    Ingested,
    Knowledge,
    Passage,
    Phrase,
    Scope,
    Where,
    well_formed,
)

KEPT = Phrase("Documents in the knowledge base that came from you: {count}.", "知识库中来自你的文档：{count} 篇。")


def id_for(title: str, text: str, readers: Sequence[Scope], sources: Sequence[str]) -> str:
    """Adding the same again changes nothing, and nobody can aim at another's document."""
    return digest(well_formed(title), well_formed(text), in_order(readers), sources)[:10]


@dataclass(frozen=True)
class KnowledgeBase(Knowledge, Erasable, Disclosing):
    shelf: Shelf
    mirror: Mirror
    searcher: Searcher

    async def add(
        self,
        title: str,
        text: str,
        *,
        document_id: str | None = None,
        readers: Sequence[Scope] = (),
        sources: Sequence[str] = (),
        category: str = "",
        tags: Sequence[str] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> Document:
        draft = Document(
            id=id_for(title, text, readers, sources) if document_id is None else document_id,
            title=title,
            readers=tuple(readers),
            sources=tuple(sources),
            category=category,
            tags=tuple(tags),
            metadata=dict(metadata or {}),
        )
        document, status = await self.shelf.put(batch := Batch(), draft, text)
        if status != "unchanged":
            await self.shelf.store.commit(self.shelf.note(batch, [document.id]))
        return document

    async def add_files(
        self,
        paths: Sequence[Path],
        *,
        readers: Sequence[Scope] = (),
        category: str = "",
        tags: Sequence[str] = (),
        prune: bool = False,
    ) -> Sequence[Ingested]:
        results: list[Ingested] = []
        ingestion = Ingestion(self.shelf, self.mirror.instance, Filing(readers, category, tags, prune), results.append)
        await ingestion.run(paths, await trio.to_thread.run_sync(files_under, paths))
        return results

    async def documents(
        self, audience: Audience, *, category: str = "", limit: int = 50, offset: int = 0, deleted: bool = False
    ) -> Sequence[Document]:
        found, wanted = list[Document](), one_line(category).casefold()
        async with aclosing(self.shelf.cards(audience)) as cards:
            async for card in cards:
                if len(found) >= offset + limit:
                    break
                if card.document.deleted == deleted and wanted in ("", card.document.category.casefold()):
                    found.append(card.document)
        return found[offset:]

    async def read(self, document_id: str, audience: Audience) -> tuple[Document, str] | None:
        found = await self.shelf.card(document_id, audience)
        text = await self.shelf.text(found.value) if found and not found.value.document.deleted else None
        return (found.value.document, text) if found and text else None

    async def search(
        self,
        query: str,
        audience: Audience,
        *,
        top: int = 5,
        category: str = "",
        tags: Sequence[str] = (),
        threshold: float = 0.0,
        per_document: int = 1,
        max_tokens: int | None = None,
    ) -> Sequence[Passage]:
        if self.mirror.instance.serving:  # people are waiting
            await self.mirror.indexing.wait(seconds := self.shelf.config.model_seconds)
            await self.mirror.embedding.wait(seconds / 10)
        else:
            seconds = math.inf
            await self.refresh()
        where = Where(audience, labels=labels(one_line(category), [*map(one_line, tags)]))
        return await self.searcher.search(query, where, Wanted(top, threshold, per_document, max_tokens), seconds)

    async def delete(self, document_id: str, audience: Audience, *, hard: bool = False) -> bool:
        if not (found := await self.shelf.card(document_id, audience)) or (found.value.document.deleted and not hard):
            return False
        batch = self.shelf.note(Batch(), [found.value.document.id])
        if hard:
            await self.shelf.remove(batch, document_id)
        else:
            self.shelf.hide(batch, found)
        await self.shelf.store.commit(batch)
        await self.mirror.indexing.wait(self.shelf.config.model_seconds if self.mirror.instance.serving else math.inf)
        return True

    async def restore(self, document_id: str, audience: Audience) -> bool:
        if not (found := await self.shelf.card(document_id, audience)) or not found.value.document.deleted:
            return False
        self.shelf.hide(batch := Batch(), found, deleted=False)
        await self.shelf.store.commit(self.shelf.note(batch, [found.value.document.id]))
        return True

    async def refresh(self) -> None:
        await self.mirror.catch_up()
        await self.mirror.embed()

    async def disclose(self, user: str) -> Phrase | None:
        count = sum([user in card.document.sources async for card in self.shelf.cards(OPERATOR)])
        return KEPT.format(count=count) if count else None

    async def erase(self, user: str) -> int:
        async with self.mirror.writing:  # or a step that is under way would put theirs back
            count = await self.shelf.erase(user)
            for index in self.mirror.indexes:  # one that is no longer in use may still hold some
                await index.erase(self.mirror.collection, user)
        return count
