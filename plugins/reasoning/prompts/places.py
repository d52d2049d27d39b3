"""Where a template applies, as its folders say, and which variant a chat gets."""

import hashlib
import math
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

DEFAULT = "default"
KINDS = "environments", "variants", "agents", "platforms", "chats"  # each outranks all before it together
SUFFIXES = ".md", ".txt", ".j2"

Conditions = frozenset[tuple[str, str]]


@dataclass(frozen=True)
class Place:
    section: str
    conditions: Conditions = frozenset()

    @property
    def rank(self) -> int:
        return sum(1 << KINDS.index(kind) for kind, _ in self.conditions)


def slug(name: str) -> str:
    """A name as any file system can hold it."""
    return re.sub(r"[^\w.-]", "-", name).casefold()


def section_of(file_name: str) -> str:
    name = file_name.casefold()
    return next((name.removesuffix(suffix) for suffix in SUFFIXES if name.endswith(suffix)), name)


def place_of(name: str) -> Place | None:
    """That of a path within the folder, if a template there would have an effect."""
    *folders, file = parts = name.split("/")
    conditions = dict(zip(map(str.lower, folders[::2]), map(slug, folders[1::2]), strict=False))
    plain = all(re.fullmatch(r"\w[\w .-]*", part) for part in parts)
    if not plain or len(folders) != 2 * len(conditions) or conditions.keys() - KINDS or not _is_template(Path(file)):
        return None
    return Place(section_of(file), frozenset(conditions.items()))


def _is_template(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and path.stem.lower() != "readme"


def walk(folder: Path, conditions: Conditions = frozenset()) -> Iterator[tuple[Path, Place | None]]:
    """Each template, and with None each path that can have no effect. A kind nests once, so no link can loop."""
    for path in _entries(folder):
        if not os.path.isdir(path):
            if _is_template(path):
                yield path, Place(section_of(path.name), conditions)
        elif (kind := path.name.lower()) in KINDS and kind not in dict(conditions):
            for inner in _entries(path):
                yield from walk(inner, conditions | {(kind, slug(inner.name))}) if inner.is_dir() else [(inner, None)]
        else:
            yield path, None


def _entries(folder: Path) -> list[Path]:
    try:
        return [folder / name for name in sorted(os.listdir(folder)) if not name.startswith((".", "#", "~"))]
    except (FileNotFoundError, NotADirectoryError):
        return []


def variant_of(chat: str, weights: Mapping[str, float]) -> str:
    """By weighted rendezvous hashing, so that a change of one weight moves chats only into or out of that variant."""

    def score(variant: str) -> float:
        digest = hashlib.blake2b(f"{variant}\0{chat}".encode(), digest_size=6).digest()
        return -weights[variant] / math.log((int.from_bytes(digest) + 0.5) / 2**48)

    return max(weights, key=score, default=DEFAULT)
