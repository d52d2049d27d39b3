"""The agent's tools and index, which are there only while they have something to offer."""

from collections.abc import Mapping, Sequence

from hubbub.kernel import Extensions, prompt_section
from hubbub.plugins.reasoning.skills.shelf import Shelf
from hubbub.plugins.reasoning.skills.skill import Skill
from hubbub.schemas import Jail, Tool, ToolSource, Turn

SECTION = "skills"


class Offering(ToolSource):
    def __init__(self, shelf: Shelf, jail: Jail | None, extensions: Extensions) -> None:
        self._shelf, self._jail, self._extensions = shelf, jail, extensions
        self._shown: Mapping[str, Skill] | None = None
        self._tools: Sequence[Tool] = ()
        self._index = ""

    async def tools(self) -> Sequence[Tool]:
        await self.refresh()
        return self._tools

    async def refresh(self) -> None:
        await self._shelf.refresh()
        if self._shown is self._shelf.usable:
            return
        self._shown, self._tools, self._index = self._shelf.usable, (), ""
        # A section costs each turn a step, so there is none while it would be empty. Turns may be reading the old dict.
        sections = {name: each for name, each in self._extensions.prompt_sections.items() if name != SECTION}
        if self._shown or self._shelf.config.installs:
            from hubbub.plugins.reasoning.skills.tools import Toolset

            toolset = Toolset(self._shelf, self._jail)
            self._tools, self._index = toolset.tools(), toolset.index()
            sections[SECTION] = prompt_section(SECTION)(self._section)
        self._extensions.prompt_sections = sections

    async def _section(self, turn: Turn) -> str:
        return self._index
