"""What a jailed command sees, as bubblewrap's arguments."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from hubbub.plugins.tools.common.guarded import Guarded
from hubbub.plugins.tools.common.workspace import Workspace, links_to
from hubbub.schemas import ToolError

# Root keeps its capabilities in a user namespace unless told to drop them.
_ISOLATION = "--unshare-all --unshare-user --disable-userns --cap-drop ALL --die-with-parent --new-session"
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
_FROM_ETC = ("alternatives", "fonts", "ld.so.cache", "localtime")


def arguments(
    workspace: Workspace | None, guarded: Sequence[Guarded], readable: Sequence[Path], tmp_bytes: int
) -> list[str]:
    """Mounts go from the outside in, so that the innermost decides. None: no workspace, for a trial."""
    made: list[object] = [*_ISOLATION.split(), "--hostname", "jail", "--proc", "/proc", "--dev", "/dev"]
    made += ["--size", tmp_bytes, "--tmpfs", "/tmp", "--size", tmp_bytes, "--tmpfs", "/dev/shm"]
    wanted = [*_SYSTEM, *(f"/etc/{name}" for name in _FROM_ETC), sys.prefix, sys.base_prefix, *map(str, readable)]
    shown = {Path(place): Path(place).resolve() for place in wanted if os.path.exists(place)}
    shown = {place: real for place, real in shown.items() if real != Path("/")}
    mounts: dict[Path, list[object]] = {}
    for place, real in shown.items():
        if not any(above in shown for above in place.parents):
            mounts[place] = ["--ro-bind", real, place]
    for link in _python_links():
        if not any(above in shown for above in link.parents):
            mounts[link] = ["--symlink", link.resolve(), link]
    if workspace:
        mounts = {place: how for place, how in mounts.items() if not place.is_relative_to(workspace.mount)}
        mounts[workspace.mount] = ["--ro-bind" if () in workspace.fixed else "--bind", workspace.root, workspace.mount]
        if workspace.mount == workspace.root:
            mounts |= _pinned(workspace, guarded)
            shown[workspace.root] = workspace.root
    masks = _masks(guarded, shown)
    mounts = {place: how for place, how in mounts.items() if not any(above in masks for above in place.parents)}
    for _, how in sorted((mounts | masks).items()):
        made += how
    # Root needs no capability to write the host's settings in /proc/sys; the other two are memory without a cap.
    made += ["--remount-ro", "/proc", "--remount-ro", "/dev", "--remount-ro", "/"]
    return [*map(str, made), "--chdir", str(workspace.mount) if workspace else "/"]


def _python_links() -> Iterator[Path]:
    """The way from a venv's `python` to the real one may lead through folders that are not shown."""
    place = Path(sys.executable)
    while place.is_symlink():
        yield (place := Path(os.path.normpath(place.parent / os.readlink(place))))


def _pinned(workspace: Workspace, guarded: Sequence[Guarded]) -> dict[Path, list[object]]:
    """Guarded paths become read-only, and the folders above them mount points, which cannot be renamed away."""
    root, fixed = workspace.root, set()
    if () in workspace.fixed:
        return {}
    for each in guarded:
        if (real := each.path.resolve()).is_relative_to(root) and _held(real, each):
            fixed.add(real)
    for link in (link for each in guarded for link in links_to(each.path)):
        if link.is_relative_to(root) and fixed.isdisjoint(link.parents):
            raise ToolError(
                f"No command can run here: {link.relative_to(root)} is a link to the bot's own files, and a command "
                "could replace it. The operator must put the real thing in its place, or name another `workspace`."
            )
    outermost = [place for place in fixed if fixed.isdisjoint(place.parents)]
    above = {folder for place in outermost for folder in place.parents if root in folder.parents}
    return {place: ["--bind" if place in above else "--ro-bind", place, place] for place in (*above, *outermost)}


def _held(real: Path, guarded: Guarded) -> bool:
    """Whether it exists, once it has its placeholder. Only what exists can be mounted over."""
    if guarded.placeholder and not os.path.lexists(real):
        with suppress(OSError):  # then a command cannot create it either
            real.parent.mkdir(parents=True, exist_ok=True)
            real.mkdir() if guarded.placeholder == "folder" else real.touch(0o600)
    return os.path.exists(real)


def _masks(guarded: Sequence[Guarded], shown: dict[Path, Path]) -> dict[Path, list[object]]:
    masks: dict[Path, list[object]] = {}
    for secret in {each.path.resolve() for each in guarded if each.hidden and os.path.exists(each.path)}:
        for place in (mount / secret.relative_to(real) for mount, real in shown.items() if secret.is_relative_to(real)):
            empty: list[object] = ["--tmpfs", place, "--remount-ro", place]
            masks[place] = empty if secret.is_dir() else ["--ro-bind", os.devnull, place]  # no device opens there
    return {place: how for place, how in masks.items() if not any(above in masks for above in place.parents)}
