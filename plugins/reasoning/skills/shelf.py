"""The skills that an agent has now: those in its `dirs`, then the installed ones."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from hubbub.kernel import Agent, Instance, suggestion
from hubbub.plugins.reasoning.skills.installed import Installed
from hubbub.plugins.reasoning.skills.settings import Config, chat_folders, local
from hubbub.plugins.reasoning.skills.skill import Skill, discover, read_skill
from hubbub.plugins.reasoning.skills.text import SkillError, one_line

if TYPE_CHECKING:
    from hubbub.plugins.reasoning.skills.package import Package

FRESH_SECONDS = 1


class Shelf:
    """It looks at the disk when it is used, at most once a second, and reads only what has changed."""

    def __init__(self, config: Config, instance: Instance, agent: Agent) -> None:
        self.config, self.instance = config, instance
        self.dirs = [local(place, instance) for place in config.dirs]
        self.all: Sequence[Skill] = ()
        """With the broken ones, and those whose name is taken."""
        self.usable: Mapping[str, Skill] = {}
        """By folded name. It is a new object after each change."""
        self._installed = Installed(instance.data_dir / "skills" / agent.id)
        self._read: dict[Path, tuple[object, Skill]] = {}
        self._due = -math.inf
        self._looking = trio.Lock()

    async def refresh(self, *, now: bool = False) -> None:
        if not now and trio.current_time() < self._due:
            return
        async with self._looking:
            if now or trio.current_time() >= self._due:
                anything = any(map(os.path.isdir, (*self.dirs, self._installed.root)))
                self._take(await trio.to_thread.run_sync(self._scan) if anything else ())
                self._due = trio.current_time() + FRESH_SECONDS

    def get(self, name: str) -> Skill:
        if (skill := self._find(name)).error:
            raise SkillError(f"The skill `{skill.name}` is broken: {skill.error}.")
        return skill

    def _find(self, name: str) -> Skill:
        """By its name, or else its folder's."""
        key = name.strip().casefold()
        by_folder = (each for each in self.all if key in (each.folder.name.casefold(), each.name.casefold()))
        if not (skill := self.usable.get(key) or next(by_folder, None)):
            hint = one_line(suggestion(name, [each.name for each in self.usable.values()]), 400) if self.usable else ""
            raise SkillError(f"There is no skill `{one_line(name, 100)}`. {hint}".strip())
        return skill

    def check_free(self, name: str) -> None:
        if (own := self.usable.get(name.casefold())) and not own.digest:
            raise SkillError(f"There is a skill `{own.name}` in `dirs` already, and it would hide the installed one.")

    async def install(self, package: "Package") -> Skill:
        await self.refresh(now=True)
        self.check_free(package.name)
        await trio.to_thread.run_sync(self._installed.add, package)
        await self.refresh(now=True)
        return self.get(package.name)

    async def remove(self, name: str) -> None:
        if not await trio.to_thread.run_sync(self._installed.remove, name):
            await self.refresh()
            skill = self._find(name)
            raise SkillError(f"`{name}` was not installed by Hubbub. To be rid of it, delete {skill.folder}.")
        await self.refresh(now=True)

    def _scan(self) -> Sequence[Skill]:
        avoid = chat_folders(self.instance)
        readers: dict[Path, Callable[[Path, int], Skill]] = {
            path: read_skill
            for root in self.dirs
            for path in discover(root, avoid)
            if self._installed.root.parent not in path.parents
        }
        readers |= dict.fromkeys(self._installed.pins(), self._installed.read)
        before, self._read = self._read, {}
        for path, read in readers.items():
            stamp = _stamp(path)
            known = before.get(path)
            self._read[path] = known if known and known[0] == stamp else (stamp, read(path, self.config.max_text_bytes))
        return tuple(skill for _, skill in self._read.values())

    def _take(self, skills: Sequence[Skill]) -> None:
        if skills == self.all:
            return
        for skill in {*skills} - {*self.all} if self.instance.serving else ():
            if skill.error:
                self.instance.log.warning("a skill is left out: %s: %s", skill.path, skill.error)
        sound, usable = [skill for skill in skills if not skill.error], dict[str, Skill]()
        for skill in sound:
            usable.setdefault(skill.name.casefold(), skill)
        for skill in sound:  # a copy whose header was never changed goes by its folder
            if usable[skill.name.casefold()] is not skill and not skill.digest:
                usable.setdefault(skill.folder.name.casefold(), replace(skill, name=skill.folder.name))
        self.all, self.usable = skills, usable


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
