"""The dashboard's page of people's profiles."""

from collections.abc import Sequence
from dataclasses import dataclass

from hubbub.plugins.common import paging
from hubbub.plugins.common.paging import found_at, reach, scanned, search_form, short, written
from hubbub.plugins.social.profiles.profile import Item, Profile, Reading
from hubbub.plugins.social.profiles.records import LABELS, PROFILES, Profiles
from hubbub.schemas import Batch, Page, Phrase, Stored
from hubbub.schemas import pages as ui


@dataclass(frozen=True)
class PeoplePage(Page):
    name = "people"
    title = Phrase("People", "人物")
    section = "knows"

    profiles: Profiles

    async def show(self, visit: ui.Visit) -> Sequence[ui.Widget]:
        own = self.profiles
        if key := visit["edit"]:
            stored, hint = await self._at(key), Phrase("One on each line.", "每行一条。")
            fields = [
                ui.Field(
                    name, Phrase(name.title(), LABELS[name]), "\n".join(item.text for item in items), "lines", hint=hint
                )
                for name, items in self._now(stored).parts.items()
            ]
            mood = ui.Goto(Phrase("Their emotion curve", "情绪曲线"), {"key": key}, "emotion")
            save = ui.Act(paging.SAVE, "save", {"key": key})
            return [ui.Toolbar([paging.BACK, mood]), ui.Form(stored.key[1], fields, [save])]
        found, more = await scanned(own.store, PROFILES, (own.agent.id, *visit["q"].split()[:1]), visit)
        empty = Phrase("No profile yet. They grow as people talk.", "还没有画像。大家聊得多了就会有。")
        columns: list[ui.Words] = [paging.WHO, paging.WHERE, Phrase("Profile", "画像"), ""]
        hint = Phrase("A user's id, as in onebot:10001", "用户编号，如 onebot:10001")
        return [search_form(visit, hint), ui.Listing("", columns, [*map(self._row, found)], empty, more)]

    def _row(self, stored: Stored[Profile]) -> Sequence[ui.Cell]:
        key = written(stored.key)
        return [
            stored.key[1],
            reach(stored.provenance.scope) if stored.provenance else "",
            short(" · ".join(self._now(stored).texts().values()), 400),
            [ui.Goto(paging.EDIT, {"edit": key}), ui.Act(paging.DELETE, "delete", {"key": key}, paging.SURE, "bad")],
        ]

    async def act(self, visit: ui.Visit, deed: ui.Deed) -> ui.Done:
        stored, batch, config = await self._at(deed["key"]), Batch(), self.profiles.config
        batch.expect(PROFILES, stored.key, stored.version)
        if deed.action == "delete":
            batch.delete(PROFILES, stored.key)
        else:
            profile = _edited(self._now(stored), deed, self.profiles)
            batch.put(PROFILES, stored.key, profile, provenance=stored.provenance, expires=profile.gone_at(config))
        await self.profiles.store.commit(batch)
        return ui.Done(paging.DELETED if deed.action == "delete" else paging.SAVED, query={})

    def _now(self, stored: Stored[Profile]) -> Profile:
        return stored.value.faded(self.profiles.clock.now(), self.profiles.config)

    async def _at(self, key: str) -> Stored[Profile]:
        return await found_at(self.profiles.store, PROFILES, (self.profiles.agent.id,), key)


def _edited(profile: Profile, deed: ui.Deed, own: Profiles) -> Profile:
    """A line that stays keeps its weight, and a new one counts as seen once."""
    lines = {name: [line.strip() for line in deed[name].splitlines() if line.strip()] for name in profile.parts}
    kept: dict[str, tuple[Item, ...]] = {
        name: tuple(item for item in items if item.text in lines[name]) for name, items in profile.parts.items()
    }
    new = {name: [line for line in lines[name] if line not in {item.text for item in kept[name]}] for name in lines}
    summary = " ".join(lines["summary"]) if new["summary"] else ""
    reading = Reading(summary=summary, traits=new["traits"], interests=new["interests"], style=new["style"])
    return Profile(time=profile.time, **kept).updated(reading, own.config)
