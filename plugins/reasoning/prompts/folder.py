"""The templates on disk. They are looked at when a turn needs them, so an idle bot watches nothing."""

import math
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from hubbub.kernel import Instance
from hubbub.plugins.reasoning.prompts.files import Watched
from hubbub.plugins.reasoning.prompts.places import KINDS, Conditions, Place, walk
from hubbub.plugins.reasoning.prompts.settings import Config
from hubbub.plugins.reasoning.prompts.variables import COMPOSERS, Variables
from hubbub.plugins.reasoning.prompts.versions import Version, Versions

if TYPE_CHECKING:
    from hubbub.plugins.reasoning.prompts.templates import Templates

LOOK_SECONDS = 1


class Folder:
    def __init__(self, config: Config, instance: Instance, versions: Versions, variables: Variables) -> None:
        self.path, self._log = config.folder(instance), instance.log
        self._versions, self._known = versions, {*variables.known, *COMPOSERS}
        self.files: dict[Path, tuple[Place, Watched]] = {}
        self.strays: dict[Path, str] = {}
        self._next_look, self._looking = -math.inf, trio.Lock()

    @cached_property
    def templates(self) -> "Templates":
        from hubbub.plugins.reasoning.prompts.templates import Templates  # most bots never pay for Jinja2

        return Templates()

    def candidates(self, conditions: Conditions) -> dict[str, list[tuple[Watched, Version]]]:
        """For each section, what to try: the most specific file from its newest version back, then the next file."""
        fitting = [pair for pair in self.files.values() if pair[0].conditions <= conditions]
        found: dict[str, list[tuple[Watched, Version]]] = {}
        for place, file in sorted(fitting, key=lambda pair: -pair[0].rank):
            found.setdefault(place.section, []).extend((file, version) for version in file.versions)
        return found

    async def refresh(self) -> None:
        if self.path and trio.current_time() >= self._next_look:
            async with self._looking:
                if trio.current_time() >= self._next_look:
                    try:
                        await self._look(self.path)
                    except OSError as error:
                        self._stray(self.path, f"cannot be read: {error.strerror}")
                    self._next_look = trio.current_time() + LOOK_SECONDS

    async def _look(self, root: Path) -> None:
        found = await trio.to_thread.run_sync(dict, walk(root)) if root.is_dir() else {}  # noqa: ASYNC240
        files, taken = {}, set()
        for path, place in found.items():
            if not place:
                self._stray(path, f"has no effect. Overrides go in KIND/NAME/, where KIND is {', '.join(KINDS)}")
            elif place in taken:
                self._stray(path, f"has no effect, as another file is the section `{place.section}` there")
            else:
                taken.add(place)
                files[path] = self.files.get(path) or (place, self.watch(path, place, root))
                await files[path][1].refresh(self._versions)
        self.files = files
        self.strays = {path: fault for path, fault in self.strays.items() if path in found and path not in files}

    def stale(self) -> None:
        """A file has just been written."""
        self._next_look = -math.inf

    def trying(self, place: Place, draft: Watched) -> "Folder":
        """A copy that looks at no disk, in which a draft is its section for every chat."""
        other = copy(self)
        other._next_look = math.inf
        other.files = {path: pair for path, pair in self.files.items() if pair[0].section != place.section}
        other.files[draft.path] = Place(place.section), draft
        return other

    def watch(self, path: Path, place: Place, root: Path) -> Watched:
        def check(name: str, text: str) -> None:
            compiled = self.templates.compile(name, text)
            if not place.section.startswith("_"):  # a part may use what its includer sets
                compiled.check(self._known)

        return Watched(path.relative_to(root).as_posix(), path, check, self._log)

    def _stray(self, path: Path, problem: str) -> None:
        if path not in self.strays:
            self.strays[path] = f"{path} {problem}."
            self._log.warning("%s", self.strays[path])
