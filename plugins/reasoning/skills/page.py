"""The dashboard's page of skills. What fetches and unpacks them is imported only once it is opened."""

from collections.abc import Sequence
from dataclasses import dataclass

from hubbub.plugins.common import paging
from hubbub.plugins.reasoning.skills.index import matching
from hubbub.plugins.reasoning.skills.shelf import Shelf
from hubbub.plugins.reasoning.skills.skill import Skill
from hubbub.schemas import Page, Phrase, well_formed
from hubbub.schemas import pages as ui

_INSTALL, _ABOUT = Phrase("Install", "安装"), Phrase("Description", "说明")


@dataclass(frozen=True)
class SkillsPage(Page):
    name = "skills"
    title = Phrase("Skills", "技能")
    section = "abilities"

    shelf: Shelf

    async def show(self, visit: ui.Visit) -> Sequence[ui.Widget]:
        await self.shelf.refresh(now=True)
        skills, more = paging.sliced(self.shelf.all, visit)
        fields = [
            ui.Field("name", Phrase("A name, a path or a URL", "名称、路径或网址")),
            ui.Field("source", Phrase("Source (optional)", "来源（可选）")),
        ]
        buttons = [ui.Act(Phrase("Find", "查找"), "find"), ui.Act(_INSTALL, "install")]
        empty = Phrase("No skill yet. Press Find to see some.", "还没有技能。点“查找”看看有哪些。")
        return [
            ui.Listing("", [paging.NAME, _ABOUT, paging.STATUS, ""], [*map(self._row, skills)], empty, more),
            ui.Form(Phrase("Add a skill", "添加技能"), fields, buttons),
        ]

    def _row(self, skill: Skill) -> Sequence[ui.Cell]:
        from hubbub.plugins.reasoning.skills.operating import warnings_of

        notes = [f"{skill.path}: {skill.error}"] if skill.error else warnings_of(self.shelf, skill)
        state = (
            paging.badge("failed") if skill.error else ui.Badge(Phrase("ready", "可用"), "busy" if notes else "good")
        )
        sure = Phrase("Remove this skill?", "移除这个技能？")
        remove = ui.Act(Phrase("Remove", "移除"), "remove", {"name": well_formed(skill.name)}, sure, "bad")
        return [
            well_formed(skill.name),
            paging.short(skill.description),
            [state, *map(well_formed, notes)],
            remove if skill.digest else "",
        ]

    async def act(self, visit: ui.Visit, deed: ui.Deed) -> ui.Done:
        from hubbub.plugins.reasoning.skills.operating import install, sources_for

        name, source = deed["name"].strip(), deed["source"].strip()
        if deed.action == "remove":
            await self.shelf.remove(name)
            return ui.Done(paging.DELETED)
        if deed.action == "install":
            skill = await install(self.shelf, name, source, "")
            return ui.Done(Phrase("Installed {name}.", "已安装 {name}。").format(name=skill.name))
        sources, only = sources_for(self.shelf, source)
        offers, faults = await sources.offers(only)
        rows: list[list[ui.Cell]] = [
            [
                offer.name,
                offer.error or paging.short(offer.description),
                offer.source,
                ""
                if offer.error
                else ui.Act(_INSTALL, "install", {"name": offer.name, "source": source or offer.source}),
            ]
            for offer in matching(offers, name)[: paging.ROWS]
        ]
        found = ui.Listing("", [paging.NAME, _ABOUT, Phrase("Source", "来源"), ""], rows, paging.NO_MATCH)
        return ui.Done(widgets=[*(ui.Note(fault, "bad") for fault in faults), found])
