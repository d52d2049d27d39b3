"""Between a call and the disk: where it acts, what the rules let it see, and its faults in words."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import trio

from hubbub.kernel import Extensions
from hubbub.plugins.tools.common.located import Located
from hubbub.plugins.tools.common.tree import Entry, Parts
from hubbub.plugins.tools.common.workspace import Workspace, Workspaces
from hubbub.plugins.tools.files.settings import Config
from hubbub.schemas import Sandbox, Tool, ToolError, ToolRequest, Turn, well_formed

T = TypeVar("T")

_STRICTNESS = ("allow", "ask", "deny")
_REMEMBERED_PATHS = 1024
_MAX_PATH = 4096
_THREADS = 8


class FileWorkspaces(Workspaces):
    """A type of its own, since `shell` has the same service."""


def target(parts: Parts) -> str:
    return well_formed("/".join(parts)) or "."


def located(workspace: Workspace, parts: Parts) -> Located:
    place = Located(target(parts))
    place.absolute = well_formed(os.path.join(workspace.mount, *parts))
    return place


class Access:
    def __init__(self, config: Config, workspaces: FileWorkspaces) -> None:
        self.config, self._workspaces = config, workspaces
        self._places: dict[tuple[str, str, bool], set[Parts]] = {}
        self._threads = trio.CapacityLimiter(_THREADS)  # not trio's own, which the store needs
        self._writers = [trio.Lock() for _ in range(16)]

    def locate(self, turn: Turn, path: str, *, follow: bool = True) -> tuple[Workspace, Parts]:
        """The rules judge a path before it is used, so a link that has moved since is not followed."""
        if len(path) > _MAX_PATH:
            raise ToolError("The path is too long.")
        with _explained(path):
            workspace = self._workspaces.of(turn)
        parts, key = workspace.locate(path, follow=follow), (turn.id, path, follow)
        seen = self._places[key] = self._places.pop(key, set()) | {parts}
        if len(self._places) > _REMEMBERED_PATHS:
            del self._places[next(iter(self._places))]
        if len(seen) > 1 and os.path.normpath(workspace.given(path)) != str(workspace.root.joinpath(*parts)):
            raise ToolError(f"{path} now leads to {target(parts)}. Call again with that path.")
        return workspace, parts

    def writable(self, turn: Turn, path: str, *, follow: bool = True) -> tuple[Workspace, Parts]:
        workspace, parts = self.locate(turn, path, follow=follow)
        workspace.check_writable(parts)
        return workspace, parts

    async def read(self, path: str, work: Callable[[], T]) -> T:
        with _explained(path):
            return await trio.to_thread.run_sync(work, limiter=self._threads)

    async def change(self, workspace: Workspace, path: str, work: Callable[[], T]) -> T:
        """One at a time in a workspace, so that two people's edits both last, and the quota holds."""
        async with self._writers[hash(workspace.root) % len(self._writers)]:
            return await self.read(path, work)


@dataclass(frozen=True)
class Rules:
    extensions: Extensions
    sandbox: Sandbox | None
    workspace: Workspace

    async def below(self, turn: Turn, name: str, start: Parts, *, reads: bool = False) -> Callable[[Entry], bool]:
        """A test for a thread. Leave to look into a folder covers nothing in it that the rules guard more closely.

        A tool that `reads` the files is held to the rules for `read_file` too.
        """
        own, reader = self.extensions.tools[name], self.extensions.tools["read_file"]
        granted = min(await self._strictness(turn, own, start), _STRICTNESS.index("ask"))

        async def visible(entry: Entry) -> bool:
            tools = [own, reader] if reads and not entry.is_folder else [own]
            return all([await self._strictness(turn, tool, entry.parts) <= granted for tool in tools])

        return lambda entry: trio.from_thread.run(visible, entry)

    async def _strictness(self, turn: Turn, tool: Tool, parts: Parts) -> int:
        async def resolved(_arguments: Mapping[str, Any], _turn: Turn) -> Sequence[str]:
            return [located(self.workspace, parts)]

        request = ToolRequest(turn=turn, tool=replace(tool, resolve=resolved), arguments={"path": target(parts)})
        return _STRICTNESS.index(await self.sandbox.permission(request) if self.sandbox else "deny")


@contextmanager
def _explained(path: str) -> Iterator[None]:
    """Python's own wording would give away where the workspace lies."""
    try:
        yield
    except OSError as error:
        raise ToolError(f"{path}: {error.strerror}.") from None
