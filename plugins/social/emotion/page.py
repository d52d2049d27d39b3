"""The dashboard's page of moods, and their curves."""

from collections.abc import Sequence
from dataclasses import dataclass

from hubbub.plugins.common import paging
from hubbub.plugins.common.paging import found_at, reach, scanned, search_form, written
from hubbub.plugins.social.emotion.averages import Averages
from hubbub.plugins.social.emotion.records import AVERAGES, Records
from hubbub.schemas import Batch, Clock, Page, Phrase, Stored
from hubbub.schemas import pages as ui

_FIGURES: list[tuple[Phrase, ui.Tone]] = [
    (Phrase("Valence", "愉悦度"), "good"),
    (Phrase("Arousal", "激活度"), ""),
    (Phrase("Stress", "压力"), "bad"),
]


@dataclass(frozen=True)
class EmotionPage(Page):
    name = "emotion"
    title = Phrase("Emotion", "情绪")
    section = "knows"

    records: Records
    clock: Clock

    async def show(self, visit: ui.Visit) -> Sequence[ui.Widget]:
        store, agent = self.records.store, self.records.agent.id
        if visit["key"]:
            stored = await found_at(store, AVERAGES, (agent,), visit["key"])
            curve = stored.value.curve
            series = [
                ui.Series(name, [point[n] for point in curve], tone) for n, (name, tone) in enumerate(_FIGURES, 1)
            ]
            return [ui.Toolbar([paging.BACK]), ui.Chart(stored.key[1], [point[0] for point in curve], series, top=1)]
        found, more = await scanned(store, AVERAGES, (agent, *visit["q"].split()[:1]), visit)
        columns: list[ui.Words] = [
            paging.WHO,
            paging.WHERE,
            Phrase("Just now", "当前"),
            *(name for name, _ in _FIGURES),
            "",
        ]
        empty = Phrase("Nobody has spoken yet.", "还没有人说过话。")
        hint = Phrase("A user's id, as in onebot:10001", "用户编号，如 onebot:10001")
        return [search_form(visit, hint), ui.Listing("", columns, [*map(self._row, found)], empty, more)]

    def _row(self, stored: Stored[Averages]) -> Sequence[ui.Cell]:
        felt, which = stored.value.at(self.clock.now(), self.records.config).mood().short, {"key": written(stored.key)}
        return [
            ui.Goto(stored.key[1], which),
            reach(stored.provenance.scope) if stored.provenance else "",
            ", ".join(felt.labels),
            *(f"{figure:.2f}" for figure in (felt.valence, felt.arousal, felt.stress)),
            ui.Act(paging.DELETE, "delete", which, paging.SURE, "bad"),
        ]

    async def act(self, visit: ui.Visit, deed: ui.Deed) -> ui.Done:
        stored = await found_at(self.records.store, AVERAGES, (self.records.agent.id,), deed["key"])
        (batch := Batch()).delete(AVERAGES, stored.key)
        await self.records.store.commit(batch)
        return ui.Done(paging.DELETED)
