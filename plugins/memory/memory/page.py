"""The dashboard's page of memories, in every scope."""

from collections.abc import Sequence
from dataclasses import dataclass

from hubbub.plugins.common import paging
from hubbub.plugins.common.paging import ROWS, found_at, reach, scanned, scope_fields, scope_in, search_form, written
from hubbub.plugins.memory.memory.records import FACTS
from hubbub.plugins.memory.memory.shelves import Shelves
from hubbub.schemas import Batch, Fact, Page, Phrase, Provenance, Stored
from hubbub.schemas import pages as ui

SEARCHED = 5000  # memories for each page of a search

_SHELVES = {
    "facts": Phrase("facts", "事实"),
    "summaries": Phrase("summaries", "摘要"),
    "lessons": Phrase("lessons", "经验"),
}


@dataclass(frozen=True)
class MemoryPage(Page):
    name = "memory"
    title = Phrase("Memory", "记忆")
    section = "knows"

    shelves: Shelves

    async def show(self, visit: ui.Visit) -> Sequence[ui.Widget]:
        if visit["edit"]:
            fact = await self._fact(visit["edit"])
            save = ui.Act(paging.SAVE, "save", {"key": visit["edit"]})
            form = ui.Form(reach(fact.provenance.scope), [ui.Field("text", paging.TEXT, fact.text, "lines")], [save])
            return [ui.Toolbar([paging.BACK]), form]
        words, shelf = visit["q"].casefold().split(), visit["shelf"] or "facts"
        prefix = self.shelves.agent.id, shelf
        found, more = await scanned(self.shelves.store, FACTS, prefix, visit, rows=SEARCHED if words else ROWS)
        found = [stored for stored in found if all(word in _searched(stored.value) for word in words)]
        more = {"after": written(found[ROWS - 1].key)} if len(found) > ROWS else more
        shelves = ui.Field("shelf", Phrase("Kind", "类型"), shelf, "choice", [*_SHELVES.items()])
        empty = paging.NO_MATCH if words else Phrase("Nothing is remembered yet.", "还没有任何记忆。")
        fields = [ui.Field("text", paging.TEXT), *scope_fields("chat", "user")]
        return [
            search_form(visit, Phrase("Words, a user or a chat", "关键词、用户或聊天"), shelves),
            ui.Listing("", [paging.TEXT, paging.WHERE, paging.TIME, ""], [*map(_row, found[:ROWS])], empty, more),
            ui.Form(Phrase("Add a fact", "添加一条事实"), fields, [ui.Act(Phrase("Add", "添加"), "add")]),
        ]

    async def act(self, visit: ui.Visit, deed: ui.Deed) -> ui.Done:
        batch = Batch()
        if deed.action == "add":
            scope = scope_in(deed, self.shelves.agent.id)
            await self.shelves.add(batch, deed["text"], Provenance(scope, (scope.id,) * (scope.kind == "user")))
        elif deed.action == "save":
            await self.shelves.update(batch, await self._fact(deed["key"]), deed["text"])
        else:
            await self.shelves.delete(batch, await self._fact(deed["key"]))
        await self.shelves.store.commit(batch)
        return ui.Done(paging.DELETED) if deed.action == "delete" else ui.Done(paging.SAVED, query={})

    async def _fact(self, key: str) -> Fact:
        return (await found_at(self.shelves.store, FACTS, (self.shelves.agent.id,), key)).value


def _searched(fact: Fact) -> str:
    return " ".join([fact.text, fact.author, fact.provenance.scope.id, *fact.provenance.sources]).casefold()


def _row(stored: Stored[Fact]) -> Sequence[ui.Cell]:
    fact, key = stored.value, written(stored.key)
    return [
        f"{fact.author}: {fact.text}" if fact.author else fact.text,
        reach(fact.provenance.scope),
        ui.When(fact.time),
        [ui.Goto(paging.EDIT, {"edit": key}), ui.Act(paging.DELETE, "delete", {"key": key}, paging.SURE, "bad")],
    ]
