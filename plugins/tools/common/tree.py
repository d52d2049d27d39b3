"""Moving through a folder by descriptors, so that a link swapped in meanwhile leads nowhere."""

import math
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

MAX_DEPTH = 64
BLOCK = 4096

Parts = tuple[str, ...]


@dataclass(frozen=True)
class Entry:
    parts: Parts
    info: os.stat_result
    """Of a link itself, never of what it leads to."""

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.info.st_mode)


@contextmanager
def opened(root: Path, parts: Sequence[str], *, create: bool = False) -> Iterator[int]:
    """The descriptor of a folder below `root`. A link on the way raises `OSError`."""
    here = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in parts:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=here)
            above, here = here, os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=here)
            os.close(above)
        yield here
    finally:
        os.close(here)


def entries(root: Path, parts: Parts) -> list[Entry]:
    found = []
    with opened(root, parts) as folder:
        for name in sorted(os.listdir(folder)):
            with suppress(FileNotFoundError):
                found.append(Entry((*parts, name), os.stat(name, dir_fd=folder, follow_symlinks=False)))
    return found


def walk(root: Path, start: Parts, enter: Callable[[Entry], bool]) -> Iterator[Entry]:
    """Breadth first, through the folders that `enter` accepts and that can be opened."""
    level = entries(root, start)
    while level:
        yield from level
        folders, level = [entry for entry in level if entry.is_folder and enter(entry)], []
        for folder in folders:
            with suppress(OSError):
                level += entries(root, folder.parts) if len(folder.parts) < MAX_DEPTH else []


def usage(root: Path, enough: float) -> float:
    """The bytes below `root`, counted until they pass `enough`. A folder that hides its size counts as endless."""
    total = 0
    for entry in walk(root, (), lambda _: True):
        total += max(entry.info.st_size, BLOCK)
        if entry.is_folder and (len(entry.parts) >= MAX_DEPTH or entry.info.st_mode & 0o500 != 0o500):
            return math.inf
        if total > enough:
            break
    return total
