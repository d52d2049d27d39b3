"""Which folder a turn works in, and where a path in it really leads."""

import hashlib
import json
import os
import re
import subprocess
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import trio
from pydantic import Field, PositiveInt

from hubbub.kernel import Agent, Instance, Settings, Setup
from hubbub.plugins.tools.common.guarded import Guarded, guarded_paths
from hubbub.plugins.tools.common.tree import MAX_DEPTH, Parts
from hubbub.schemas import InputError, ToolError, Turn

CHAT_MOUNT = Path("/chat")


class WorkspaceSettings(Settings):
    """Each may stand in the table of `files` or of `shell`, and holds for both."""

    workspace: str | None = Field(default=None, min_length=1)
    hidden: tuple[str, ...] = ()
    read_only: tuple[str, ...] = ()
    max_file_bytes: PositiveInt = 50 * 2**20
    max_workspace_bytes: PositiveInt = 200 * 2**20

    def root(self, instance: Instance) -> Path | None:
        return (instance.folder / os.path.expanduser(self.workspace)).resolve() if self.workspace else None

    def faults(self, setup: Setup) -> Iterator[tuple[str, str]]:
        root, data_dir = self.root(setup.instance), setup.instance.data_dir
        if root and not os.path.isdir(root):
            yield "workspace", f"should name an existing folder, and {root} is none."
        elif root and root.is_relative_to(data_dir.resolve()):
            yield "workspace", f"lies in the data folder, {data_dir}. Name another folder."


@dataclass(frozen=True)
class Workspace:
    root: Path
    mount: Path
    """Where a jailed command sees it."""
    max_file_bytes: int
    quota: int | None = None
    hidden: tuple[Parts, ...] = ()
    fixed: tuple[Parts, ...] = ()
    """Both hold folded paths."""

    def locate(self, path: str, *, follow: bool = True) -> Parts:
        """Where a path leads, past `..` and links. Without `follow`, a link at its end is itself the place."""
        given = self.given(path)
        try:
            whole = follow or given.name in ("", "..")
            real = Path(os.path.realpath(given)) if whole else Path(os.path.realpath(given.parent), given.name)
        except (OSError, ValueError, RecursionError):
            raise ToolError(f"{path[:200]!r} is not a valid path.") from None
        if not real.is_relative_to(self.root):
            raise ToolError(f"{path} is outside the workspace. Give a path within it, such as notes/a.txt.")
        parts = real.relative_to(self.root).parts
        if len(parts) >= MAX_DEPTH:
            raise ToolError(f"The path is nested deeper than {MAX_DEPTH} folders.")
        if self.hides(parts):
            raise ToolError(f"{path} is private to the operator.")
        return parts

    def given(self, path: str) -> Path:
        written = PurePosixPath(path)
        return self.root / (written.relative_to(self.mount) if written.is_relative_to(self.mount) else written)

    def hides(self, parts: Parts) -> bool:
        folded = _folded(parts)
        return any(folded[: len(secret)] == secret for secret in self.hidden)

    def check_writable(self, parts: Parts) -> None:
        """Neither a guarded path, nor one on the way to it."""
        folded = _folded(parts)
        if not parts:
            raise ToolError("That is the workspace itself. Name a file in it.")
        if any(folded[: len(kept)] == kept[: len(folded)] for kept in (*self.hidden, *self.fixed)):
            raise ToolError(f"{'/'.join(parts)} is read-only: only the operator may change it.")


class Workspaces:
    """One for each chat of an agent, or the named one for all. Raises `InputError` if the settings are wrong."""

    def __init__(self, instance: Instance, agent: Agent, tables: Sequence[WorkspaceSettings]) -> None:
        if os.open not in os.supports_dir_fd:
            raise InputError(f"plugins.{instance.name}: this needs Linux or macOS. On Windows, use WSL.")
        self._settings = settings = _agreed(tables)
        self._home = instance.data_dir.resolve() / "workspaces" / agent.id
        root = settings.root(instance)
        if not root and (settings.hidden or settings.read_only):
            raise InputError("`hidden` and `read_only` are paths in a named workspace. Set `workspace` too.")
        self._instance, self._root, self._stamp = instance, root, self._stamp_of(instance)
        self._guard()

    def _guard(self) -> None:
        settings, root = self._settings, self._root
        self.guarded: Sequence[Guarded] = guarded_paths(self._instance, root, settings.hidden, settings.read_only)
        self._named = root and self._named_at(root)

    @staticmethod
    def _stamp_of(instance: Instance) -> object:
        with suppress(OSError):
            return instance.config_file and (found := instance.config_file.stat()) and (found.st_ctime_ns, found.st_ino)
        return None

    def of(self, turn: Turn) -> Workspace:
        """An edit of the config may name more files to guard. One that cannot be read leaves the old ones guarded."""
        if (stamp := self._stamp_of(self._instance)) != self._stamp:
            self._stamp = stamp
            with suppress(InputError, ValueError):
                self._guard()
        if self._named:
            return self._named
        chat = turn.chat
        above = self._home / "private" / _safe(turn.messages[0].user) if chat.private else self._home / "groups"
        root = above / _safe(chat.adapter, chat.id)
        if not root.is_dir():
            self._home.mkdir(mode=0o700, parents=True, exist_ok=True)
            root.mkdir(parents=True, exist_ok=True)
        return Workspace(root, CHAT_MOUNT, self._settings.max_file_bytes, self._settings.max_workspace_bytes)

    async def erase(self, user: str) -> int:
        """The files of their private chats. Those of a group belong to the group."""
        return await trio.to_thread.run_sync(_remove, self._home / "private" / _safe(user))

    def _named_at(self, root: Path) -> Workspace:
        def within(hidden: bool) -> tuple[Parts, ...]:
            places = {each.path.resolve() for each in self.guarded if each.hidden == hidden}
            inside = [_folded(place.relative_to(root).parts) for place in places if place.is_relative_to(root)]
            return (*inside, *(() for place in places if place in root.parents))

        links = [link for each in self.guarded for link in links_to(each.path) if link.is_relative_to(root)]
        fixed = (*within(False), *(_folded(link.relative_to(root).parts) for link in links))
        return Workspace(root, root, self._settings.max_file_bytes, hidden=within(True), fixed=fixed)


def links_to(path: Path, budget: int = 8) -> list[Path]:
    """Each link that is followed on the way to a path, by where it really lies."""
    links = [step.parent.resolve() / step.name for step in (path, *path.parents) if os.path.islink(step)]
    onward = (links_to(link.parent / os.readlink(link), budget - 1) for link in links if budget)
    return [*links, *(link for further in onward for link in further)]


def _agreed(tables: Sequence[WorkspaceSettings]) -> WorkspaceSettings:
    values: dict[str, object] = {}
    for table in tables:
        for key in table.model_fields_set & WorkspaceSettings.model_fields.keys():
            if values.setdefault(key, getattr(table, key)) != getattr(table, key):
                raise InputError(f"`files` and `shell` share one workspace, but differ in `{key}`. Set it once.")
    return WorkspaceSettings.model_validate(values)


def _safe(*names: str) -> str:
    """A folder's name: the start is for the operator's eye, and the hash tells it from every other."""
    readable = re.sub(r"[^A-Za-z0-9]+", "-", "-".join(names))[:40].strip("-")
    return f"{readable}_{hashlib.sha256(json.dumps(names).encode()).hexdigest()[:32]}"


def _folded(parts: Parts) -> Parts:
    """Some file systems take `.ENV` for `.env`."""
    return tuple(unicodedata.normalize("NFC", part).casefold() for part in parts)


def _remove(folder: Path) -> int:
    if not folder.exists():
        return 0
    # A command may have left folders that are locked, or nested deeper than `shutil.rmtree` can go.
    subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
    count = subprocess.run(["find", folder, "-type", "f", "-print0"], capture_output=True).stdout.count(b"\0")
    subprocess.run(["rm", "-rf", folder], check=True, capture_output=True)
    return count
