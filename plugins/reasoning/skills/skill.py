"""A skill on disk: finding it, and reading its files without leaving its folder."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hubbub.plugins.reasoning.skills.text import SkillError, decoded

ENTRY = "skill.md"
"""In any case."""
CLUTTER = frozenset({".git", ".hg", ".svn", ".venv", "node_modules", "__pycache__", "__MACOSX", ".DS_Store"})
MAX_DEPTH = 6
MAX_FOLDERS = 20_000


@dataclass(frozen=True, kw_only=True)
class Skill:
    name: str
    path: Path
    """Of its SKILL.md."""
    description: str = ""
    tools: str = ""
    """The YAML that declares them."""
    error: str = ""
    source: str = ""
    digest: str = ""
    """Only an installed skill has these two."""

    @property
    def folder(self) -> Path:
        return self.path.parent

    def locate(self, name: str) -> Path:
        """A file of its own, past `..` and links. Hidden ones are where people keep their keys."""
        folder = self.folder.resolve()
        try:
            real = Path(os.path.realpath(folder / name.replace("\\", "/").removeprefix("{baseDir}/")))
        except ValueError:
            raise SkillError(f"{name[:200]!r} is no valid path") from None
        if not real.is_relative_to(folder):
            raise SkillError(f"{name[:200]} leads out of the skill's folder")
        if not os.path.isfile(real) or any(part.startswith(".") for part in real.relative_to(folder).parts):
            raise SkillError(f"the skill has no file {name[:200]}")
        return real

    def text(self, name: str, max_bytes: int) -> str:
        try:
            with self.locate(name).open("rb") as file:
                data = file.read(max_bytes + 1)
        except OSError as error:
            raise SkillError(f"{name} cannot be read: {error.strerror}") from None
        if len(data) > max_bytes:
            raise SkillError(f"{name} is larger than `max_text_bytes`, {max_bytes:,}")
        return decoded(data)

    def files(self) -> Iterator[str]:
        """All but its SKILL.md."""
        for above, folders, names in os.walk(self.folder):
            folders[:] = sorted(name for name in folders if name not in CLUTTER and not name.startswith("."))
            paths = (Path(above, name) for name in sorted(names) if not name.startswith("."))
            yield from (path.relative_to(self.folder).as_posix() for path in paths if path != self.path)


def read_skill(path: Path, max_bytes: int) -> Skill:
    """A hopeless file gives a skill that has only its error."""
    from hubbub.plugins.reasoning.skills.header import parse  # most agents have no skill

    bare = Skill(name=path.parent.name, path=path)
    try:
        header = parse(bare.text(path.name, max_bytes))
    except SkillError as error:
        return Skill(name=bare.name, path=path, error=str(error))
    return Skill(name=header.name or bare.name, path=path, description=header.description, tools=header.tools)


def discover(root: Path, avoid: Path) -> list[Path]:
    """Each SKILL.md at or below `root`, shallow ones first. Only a link right in `root` is followed."""
    found: list[Path] = []
    queue = [(str(root), os.path.realpath(root), 0)]
    for folder, real, depth in queue:
        if f"{real}{os.sep}".startswith(f"{avoid}{os.sep}"):
            continue
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError:
            continue
        own = [Path(entry.path) for entry in entries if entry.name.lower() == ENTRY][:1]
        found += own
        if (own and depth) or depth == MAX_DEPTH or len(queue) > MAX_FOLDERS:
            continue
        for entry in entries:
            if entry.name in CLUTTER:
                continue
            if entry.is_dir(follow_symlinks=False):
                queue.append((entry.path, os.path.join(real, entry.name), depth + 1))
            elif entry.is_symlink() and not depth:
                queue.append((entry.path, os.path.realpath(entry.path), 1))
    return found
