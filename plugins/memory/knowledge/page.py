"""The dashboard's page of documents."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

import trio
from msgspec.structs import replace

from hubbub.plugins.common import paging
from hubbub.plugins.common.paging import reach, scanned, scope_fields, scope_in, search_form, short
from hubbub.plugins.memory.knowledge.names import normal
from hubbub.plugins.memory.knowledge.picture import diagram
from hubbub.plugins.memory.knowledge.readers import READERS, read_bytes
from hubbub.plugins.memory.knowledge.records import CARDS, Card, digest
from hubbub.plugins.memory.knowledge.service import KnowledgeBase
from hubbub.schemas import OPERATOR, Batch, Document, InputError, Page, Phrase, Scope, Where, well_formed
from hubbub.schemas import pages as ui

FOUND = 20
GRAPH_ENTRIES = 500
MAX_EDITED = 500_000  # characters

_TITLE, _READERS = Phrase("Title", "标题"), Phrase("Who may read it", "可见范围")


@dataclass(frozen=True)
class KnowledgePage(Page):
    name = "knowledge"
    title = Phrase("Knowledge", "知识库")
    section = "knows"

    base: KnowledgeBase

    async def show(self, visit: ui.Visit) -> Sequence[ui.Widget]:
        if visit["document"]:
            return [ui.Toolbar([paging.BACK]), *await self._document(visit["document"])]
        if visit["graph"]:
            return [ui.Toolbar([paging.BACK]), *await self._graph(visit["name"])]
        files = ui.Field("files", Phrase("Files", "文件"), kind="files", hint=" ".join(sorted(READERS)))
        upload = ui.Act(Phrase("Upload", "上传"), "upload")
        return [
            search_form(visit, Phrase("A question, or some words", "问题或关键词")),
            ui.Toolbar([ui.Goto(Phrase("Entity graph", "实体图谱"), {"graph": "1"})]),
            await self._found(visit["q"]) if visit["q"].strip() else await self._documents(visit),
            ui.Form(Phrase("Add documents", "添加文档"), [files, *scope_fields("chat", "user", "role")], [upload]),
        ]

    async def _documents(self, visit: ui.Visit) -> ui.Listing:
        found, more = await scanned(self.base.shelf.store, CARDS, (self.base.shelf.agent.id,), visit)
        rows = [_row(stored.value.document) for stored in found]
        return ui.Listing(
            "", [_TITLE, _READERS, paging.TIME, ""], rows, Phrase("No document yet.", "还没有文档。"), more
        )

    async def _found(self, query: str) -> ui.Listing:
        rows: list[list[ui.Cell]] = [
            [ui.Goto(passage.title, {"document": passage.id}), short(passage.text, 400), f"{passage.score:.2f}"]
            for passage in await self.base.search(query, OPERATOR, top=FOUND)
        ]
        return ui.Listing("", [_TITLE, paging.TEXT, Phrase("Score", "得分")], rows, paging.NO_MATCH)

    async def _document(self, name: str) -> Sequence[ui.Widget]:
        card = await self._card(name)
        document, text = card.document, await self.base.shelf.text(card) or ""
        facts = ui.Facts("", [("Id", document.id), (_READERS, [*map(reach, document.readers)])])
        if len(text) > MAX_EDITED:
            return [facts, ui.Code(document.title, f"{text[:MAX_EDITED]}…")]
        fields = [ui.Field("title", _TITLE, document.title), ui.Field("text", paging.TEXT, text, "lines")]
        return [facts, ui.Form("", fields, [ui.Act(paging.SAVE, "save", {"id": name, "digest": card.digest})])]

    async def _graph(self, name: str) -> Sequence[ui.Widget]:
        mirror, where = self.base.mirror, Where(OPERATOR)
        await mirror.indexing.wait(self.base.shelf.config.model_seconds)
        focus = mirror.contract.graph.node(normal(name))
        linked = await mirror.index.linked(mirror.collection, [focus], where, limit=GRAPH_ENTRIES) if focus else {}
        entries = (
            linked.get(focus, ()) if focus else await mirror.index.browse(mirror.collection, where, limit=GRAPH_ENTRIES)
        )
        form = ui.Form("", [ui.Field("name", paging.NAME, name)], [ui.Goto(paging.SEARCH, {"graph": "1"})])
        empty = Phrase(
            "No link yet. Documents are linked by the names they share, and with `extract`, by relations.",
            "还没有关联。文档通过共有的名称相连；开启 `extract` 后还会提取关系。",
        )
        return [form, picture if (picture := diagram(entries, focus)).vertices else ui.Note(empty)]

    async def _card(self, name: str) -> Card:
        if not (found := await self.base.shelf.card(name, OPERATOR)):
            raise InputError(paging.GONE)
        return found.value

    async def act(self, visit: ui.Visit, deed: ui.Deed) -> ui.Done:
        shelf = self.base.shelf
        if deed.action == "upload":
            if not deed.files:
                raise InputError("choose a file first.")
            readers = scope_in(deed, shelf.agent.id)
            faults = [f"{file.name}: {fault}" for file in deed.files for fault in await self._add(file, readers)]
            return (
                ui.Done(widgets=[ui.Note(fault, "bad") for fault in faults[: paging.ROWS]])
                if faults
                else ui.Done(paging.SAVED, query={})
            )
        card = await self._card(deed["id"])
        if deed.action == "save":
            if card.digest != deed["digest"]:
                raise InputError("the document has changed since you opened it. Open it again.")
            await shelf.put(batch := Batch(), replace(card.document, title=deed["title"]), deed["text"])
            await shelf.store.commit(shelf.note(batch, [card.document.id]))
            return ui.Done(paging.SAVED)
        if deed.action == "restore":
            await self.base.restore(deed["id"], OPERATOR)
            return ui.Done(Phrase("Restored.", "已恢复。"))
        await self.base.delete(deed["id"], OPERATOR, hard=card.document.deleted)
        return ui.Done(paging.DELETED)

    async def _add(self, file: ui.Attached, readers: Scope) -> list[str]:
        """It replaces an upload of the same name. What is wrong with one row harms no other."""
        shelf, path = self.base.shelf, PurePath(file.name)
        if path.suffix.lower() not in READERS:
            return [f"its type is not read. Save it as one of {', '.join(sorted(READERS))}."]
        try:
            contents = await trio.to_thread.run_sync(list, read_bytes(path.suffix.lower(), file.data))
        except InputError as error:
            return [str(error)]
        batch, added, faults = Batch(), [], []
        for content in contents:
            try:
                if isinstance(content, InputError):
                    raise content
                row = f"#{digest(well_formed(content.title + content.text))}" * bool(content.line)
                document = Document(
                    id=content.id or f"upload:{path.name}{row}",
                    title=content.title or path.stem,
                    readers=(readers,),
                    category=content.category,
                    tags=content.tags,
                    metadata=content.metadata,
                )
                added.append((await shelf.put(batch, document, content.text))[0].id)
            except InputError as error:
                faults.append(str(error))
        if added:
            await shelf.store.commit(shelf.note(batch, added))
        return faults


def _row(document: Document) -> Sequence[ui.Cell]:
    which = {"id": document.id}
    gone = [
        ui.Act(Phrase("Restore", "恢复"), "restore", which),
        ui.Act(Phrase("Delete for good", "永久删除"), "delete", which, paging.SURE, "bad"),
    ]
    link = ui.Goto(document.title or document.id, {"document": document.id})
    named: ui.Cell = (link, ui.Badge(Phrase("deleted", "已删除"))) if document.deleted else link
    return [
        named,
        [*map(reach, document.readers)],
        ui.When(document.time),
        gone if document.deleted else ui.Act(paging.DELETE, "delete", which, tone="bad"),
    ]
