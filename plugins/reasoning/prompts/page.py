"""The dashboard's page of templates and the character: editing with a preview, and their history."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from zlib import crc32

import trio

from hubbub.kernel import read_text
from hubbub.plugins.common import paging
from hubbub.plugins.common.saving import replace_file
from hubbub.plugins.reasoning.prompts.composer import Composer
from hubbub.plugins.reasoning.prompts.files import MAX_BYTES, Watched
from hubbub.plugins.reasoning.prompts.places import KINDS, place_of
from hubbub.plugins.reasoning.prompts.settings import SHIPPED
from hubbub.plugins.reasoning.prompts.versions import Version, Versions
from hubbub.plugins.reasoning.prompts.workbench import Workbench, between, watched
from hubbub.schemas import InputError, Journal, Page, Phrase, TurnArchive
from hubbub.schemas import pages as ui

_PREVIEW, _VERSION = Phrase("Preview", "预览"), Phrase("Version", "版本")
_SAMPLE = ui.Field("sample", Phrase("A message to preview it with", "用于预览的消息"), "Hello")


@dataclass(frozen=True)
class PromptsPage(Page):
    name = "prompts"
    title = Phrase("Prompts", "提示词")
    section = "abilities"

    composer: Composer
    versions: Versions
    journal: Journal | None
    archive: TurnArchive | None

    async def show(self, visit: ui.Visit) -> Sequence[ui.Widget]:
        if visit["file"]:
            return [ui.Toolbar([paging.BACK]), *self._editor(await self._file(visit["file"]))]
        files, more = paging.sliced(await watched(self.composer), visit)
        rows: list[list[ui.Cell]] = [
            [
                ui.Goto(file.name, {"file": file.name}),
                str(file.versions[0].number) if file.versions else "",
                [paging.badge("failed"), file.fault] if file.fault else ui.Badge(Phrase("in use", "使用中"), "good"),
            ]
            for file in files
        ]
        empty = Phrase("No template yet. The agent has its instructions alone.", "还没有模板，智能体只使用自己的指令。")
        name = ui.Field("file", Phrase("A new template's name, such as style.md", "新模板的名称，如 style.md"))
        instructions = ui.Goto(Phrase("Edit the agent's instructions", "编辑智能体的指令"), page="settings")
        return [
            *(ui.Note(fault, "bad") for fault in self.composer.folder.strays.values()),
            ui.Listing("", [paging.NAME, _VERSION, paging.STATUS], rows, empty, more),
            ui.Form("", [name], [ui.Goto(Phrase("Write it", "新建"))]),
            ui.Form("", [_SAMPLE], [ui.Act(_PREVIEW, "preview")]),
            ui.Toolbar([instructions]),
        ]

    def _editor(self, file: Watched) -> Sequence[ui.Widget]:
        text = _text_of(file)
        which = {"file": file.name, "seen": _mark(text)}
        delete = ui.Act(paging.DELETE, "delete", which, Phrase("Delete this file?", "删除这个文件？"), "bad")
        buttons = [ui.Act(paging.SAVE, "save", which), ui.Act(_PREVIEW, "preview", which)]
        buttons += [delete] * (file is not self.composer.cast.file and file.path.exists())
        restore = Phrase("Restore", "恢复")
        rows: list[list[ui.Cell]] = [
            [
                str(version.number),
                ui.When(version.time),
                [
                    ui.Act(Phrase("Changes", "改动"), "compare", which | {"number": str(version.number)}),
                    *[ui.Act(restore, "restore", which | {"number": str(version.number)})] * (version.text != text),
                ],
            ]
            for version in file.versions
        ]
        return [
            *[ui.Note(file.fault, "bad")] * bool(file.fault),
            ui.Form(file.name, [ui.Field("text", paging.TEXT, text, "lines"), _SAMPLE], buttons),
            *[ui.Listing(Phrase("History", "历史"), [_VERSION, paging.TIME, ""], rows)] * bool(rows),
        ]

    async def _file(self, name: str) -> Watched:
        """One that is there, or could be."""
        if known := next((file for file in await watched(self.composer) if file.name == name), None):
            return known
        folder = self.composer.folder
        if not folder.path:
            raise InputError("templates need a config file. `hubbub init` writes one.")
        if not (place := place_of(name)):
            raise InputError(f"name it as style.md, or as KIND/NAME/style.md, where KIND is {', '.join(KINDS)}.")
        return replace(folder.watch(folder.path / name, place, folder.path), versions=await self.versions.of(name))

    async def act(self, visit: ui.Visit, deed: ui.Deed) -> ui.Done:
        if deed.action == "preview":
            return ui.Done(widgets=[await self._preview(deed)])
        file = await self._file(deed["file"])
        older = [version for version in file.versions if str(version.number) == deed["number"]]
        if deed.action in ("compare", "restore") and not older:
            raise InputError(paging.GONE)
        if deed.action == "compare":
            before = next((v for v in file.versions if v.number < older[0].number), Version(number=0, text="", time=0))
            return ui.Done(widgets=[ui.Code("", change.diff, True) for change in between(file, [before, *older])])
        if SHIPPED in file.path.parents:
            raise InputError(
                "this character ships with Hubbub. Copy it to a file of your own, and name that in `character`."
            )
        if _mark(_text_of(file)) != deed["seen"]:
            raise InputError("the file has changed since you opened it. Copy your text, and open it again.")
        if deed.action == "delete":
            await trio.Path(file.path).unlink(missing_ok=True)
        else:
            await trio.to_thread.run_sync(
                replace_file, file.path, _checked(file, older[0].text if older else deed["text"]).encode()
            )
            await file.refresh(self.versions)
        self.composer.folder.stale()
        return ui.Done(paging.DELETED, query={}) if deed.action == "delete" else ui.Done(paging.SAVED)

    async def _preview(self, deed: ui.Deed) -> ui.Widget:
        if not self.journal or not self.archive:
            raise InputError("a preview needs the plugins `journal` and `turns`.")
        composer, draft = self.composer, None
        if deed["file"]:
            file = await self._file(deed["file"])
            draft = replace(file, fault="", versions=(Version(number=0, text=_checked(file, deed["text"]), time=0),))
            if file is composer.cast.file:
                composer = replace(composer, cast=composer.cast.trying(draft))
            else:
                place = next((place for place, each in composer.folder.files.values() if each is file), None)
                place = place or place_of(file.name)
                assert place
                composer = replace(composer, folder=composer.folder.trying(place, draft))
        bench = Workbench(composer, self.journal, self.archive)
        rendered = await bench.render(await bench.message(deed["sample"] or "Hello", None, None, True), None)
        return ui.Note(draft.fault, "bad") if draft and draft.fault else ui.Code(_PREVIEW, rendered.body())


def _text_of(file: Watched) -> str:
    return read_text(file.path, MAX_BYTES) if file.path.exists() else ""


def _mark(text: str) -> str:
    return f"{crc32(text.encode()):08x}"


def _checked(file: Watched, text: str) -> str:
    if len(text.encode()) > MAX_BYTES:
        raise InputError(f"a template holds up to {MAX_BYTES:,} bytes.")
    file.check(file.name, text)
    return text
