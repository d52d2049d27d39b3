"""The agent's tools and index, which are there only while they have something to offer."""

from collections.abc import Mapping, Sequence

import trio

from hubbub.kernel import prompt_section
from hubbub.plugins.reasoning.skills.index import surely_meant
from hubbub.plugins.reasoning.skills.shelf import Shelf
from hubbub.plugins.reasoning.skills.skill import Skill
from hubbub.plugins.reasoning.skills.text import one_line
from hubbub.schemas import Jail, Sandbox, Tool, ToolRequest, ToolSource, Turn


class Offering(ToolSource):
    def __init__(self, shelf: Shelf, jail: Jail | None) -> None:
        self._shelf, self._jail = shelf, jail
        self._shown: Mapping[str, Skill] | None = None
        self._tools: Sequence[Tool] = ()
        self.index = ""

    async def tools(self) -> Sequence[Tool]:
        await self.refresh()
        return self._tools

    async def refresh(self) -> None:
        await self._shelf.refresh()
        if self._shown is self._shelf.usable:
            return
        self._shown, self._tools, self.index = self._shelf.usable, (), ""
        if self._shown or self._shelf.config.installs:
            from hubbub.plugins.reasoning.skills.tools import Toolset

            toolset = Toolset(self._shelf, self._jail)
            self._tools, self.index = toolset.tools(), toolset.index()


@prompt_section("skills")
async def show_skills(turn: Turn, offering: Offering) -> str:
    """The disk is looked at here, so no task has to watch it while the bot is idle."""
    await offering.refresh()
    return offering.index


@prompt_section("the method for this request", per_turn=True)
async def preload_skill(turn: Turn, offering: Offering, shelf: Shelf, sandbox: Sandbox | None) -> str:
    """It saves a model call, and a small model seldom thinks of making it."""
    tools = await offering.tools()
    if not shelf.usable or not sandbox or not shelf.config.preload_characters:
        return ""
    if not (skill := surely_meant([*shelf.usable.values()], "\n".join(message.text for message in turn.messages))):
        return ""
    loader = next(tool for tool in tools if tool.spec.name == "load_skill")
    if await sandbox.permission(ToolRequest(turn=turn, tool=loader, arguments={"name": skill.name})) != "allow":
        return ""
    from hubbub.plugins.reasoning.skills.reading import whole

    text = await trio.to_thread.run_sync(whole, skill, shelf.config)
    return text or f"The skill {one_line(skill.name, 100)} may fit. Read it with load_skill."
