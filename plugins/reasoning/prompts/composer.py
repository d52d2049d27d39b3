"""From a chat's templates and the character to a turn's wording."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from hubbub.kernel import Agent, Instance
from hubbub.plugins.reasoning.prompts import lore
from hubbub.plugins.reasoning.prompts.character import Cast
from hubbub.plugins.reasoning.prompts.files import Watched
from hubbub.plugins.reasoning.prompts.folder import Folder
from hubbub.plugins.reasoning.prompts.places import DEFAULT, KINDS, slug, variant_of
from hubbub.plugins.reasoning.prompts.settings import Config
from hubbub.plugins.reasoning.prompts.variables import Variables
from hubbub.plugins.reasoning.prompts.versions import Version
from hubbub.schemas import Character, InputError, Occasion, Prompts, Wording, encode, well_formed

if TYPE_CHECKING:
    from hubbub.plugins.reasoning.prompts.templates import Compiled

CHARACTER = "character"
VARIABLE_SECONDS = 10


@dataclass
class _Draft:
    """One composition's state. A candidate that fails is dropped, and its section falls back to the next."""

    occasion: Occasion
    candidates: Mapping[str, list[tuple[Watched, Version]]]
    values: dict[str, object]

    @property
    def chosen(self) -> dict[str, tuple[Watched, Version]]:
        return {section: left[0] for section, left in sorted(self.candidates.items()) if left}


@dataclass(frozen=True)
class Composer(Prompts):
    config: Config
    instance: Instance
    agent: Agent
    folder: Folder
    cast: Cast
    variables: Variables

    async def in_use(self) -> bool:
        await self.folder.refresh()
        return bool(self.folder.files) or self.cast.is_set

    async def variants(self) -> list[str]:
        """Those with a weight or a folder."""
        await self.folder.refresh()
        places = (place for place, _ in self.folder.files.values())
        found = (name for place in places for kind, name in sorted(place.conditions) if kind == "variants")
        return [*dict.fromkeys([DEFAULT, *map(slug, self.config.variants), *found])]

    async def check_variant(self, name: str) -> None:
        if slug(name) not in (known := await self.variants()):
            raise InputError(f"there is no variant `{name}`. There are: {', '.join(known)}.")

    async def compose(self, occasion: Occasion) -> Wording:
        chat = occasion.messages[-1].chat
        if occasion.variant:
            await self.check_variant(occasion.variant)
        for name in occasion.values.keys() - self.config.values.keys():
            raise InputError(f"`{name}` is none of the prompts' `values`. Declare it there, with a default.")
        variant = occasion.variant or variant_of(chat.scope.id, self.config.variants)
        character, sources = await self.cast.current()
        await self.folder.refresh()
        names = self.config.environment, variant, self.agent.name, chat.adapter, chat.scope.id
        candidates = self.folder.candidates(frozenset(zip(KINDS, map(slug, names), strict=True)))
        draft = _Draft(occasion, candidates, {CHARACTER: character, "variant": variant})
        sections = {*candidates, *[CHARACTER] * (character != Character())}
        texts: dict[bool, list[str]] = {False: [], True: []}
        for section in sorted(sections, key=lambda name: (name != CHARACTER, name)):
            if not section.startswith("_"):
                text, used = await self._section(draft, section)
                texts[any(map(self._is_per_turn, used.values()))] += [well_formed(text)] if text else []
                sources |= {file.name: version.number for name, (file, version) in draft.chosen.items() if name in used}
        lately = [*occasion.earlier[::-1][: self.config.lore_messages][::-1], *(m.text for m in occasion.messages)]
        checksum = zlib.crc32(encode([character, {name: version.text for name, (_, version) in draft.chosen.items()}]))
        return Wording(
            version=f"{variant}-{checksum:08x}",
            variant=variant,
            sources=sources,
            system="\n\n".join(texts[False]),
            notes="\n".join(texts[True]),
            lore="\n".join(lore.relevant(character.lore, lately, self.config.lore_characters)),
        )

    async def _section(self, draft: _Draft, section: str) -> tuple[str, Mapping[str, "Compiled"]]:
        """Its text, and the templates that made it."""
        from hubbub.plugins.reasoning.prompts.templates import Broken

        while section in (used := self._reachable(draft, section)):
            for name in {name for compiled in used.values() for name in compiled.variables} - draft.values.keys():
                await self._look_up(draft, name)
            try:
                return self.folder.templates.render(used[section], draft.values, used.get), used
            except Broken as error:
                culprit = next(name for name, compiled in used.items() if compiled.file == error.file)
                if not (left := draft.candidates.get(culprit)):  # the built-in one
                    raise
                file, _ = left.pop(0)
                file.report(str(error), tuple(version for other, version in left if other is file))
        return "", {}

    def _reachable(self, draft: _Draft, section: str) -> dict[str, "Compiled"]:
        found: dict[str, Compiled] = {}
        wanted, compile_it = [section], self.folder.templates.compile
        while wanted:
            if (name := wanted.pop()) in found:
                continue
            if left := draft.candidates.get(name):
                found[name] = compile_it(left[0][0].name, left[0][1].text)
            elif name == CHARACTER:
                found[name] = compile_it("the built-in character.md", _built_in())
            wanted += found[name].includes if name in found else ()
        return found

    async def _look_up(self, draft: _Draft, name: str) -> None:
        """A variable that fails is empty. Its templates are not to blame, so they keep their versions."""
        if variable := self.variables.known.get(name):
            try:
                with trio.fail_after(VARIABLE_SECONDS):
                    draft.values[name] = await variable.value(draft.occasion)
            except Exception:
                self.instance.log.exception("a prompt variable failed, and is empty", extra={"variable": name})
                draft.values[name] = self.folder.templates.nothing

    def _is_per_turn(self, compiled: "Compiled") -> bool:
        return any(variable.per_turn for name in compiled.variables if (variable := self.variables.known.get(name)))


@cache
def _built_in() -> str:
    return (Path(__file__).with_name("prompts") / "character.md").read_text("utf-8")
