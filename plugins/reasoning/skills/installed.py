"""Installed skills. Each has a folder named for its hash, and a pin that points at it.

Replacing the pin is the one step that installs or updates, so a crash leaves the old skill or the new one, whole.
"""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from hubbub.plugins.reasoning.skills.skill import ENTRY, Skill, read_skill
from hubbub.plugins.reasoning.skills.text import SkillError
from hubbub.schemas import Value

if TYPE_CHECKING:
    from hubbub.plugins.reasoning.skills.package import Package

PIN = "pin.json"
LOCK_SECONDS = 30


class Pin(Value, frozen=True, kw_only=True):
    name: str
    source: str
    sha256: str
    entry: str
    """The path of its SKILL.md, from the pin's folder."""


@dataclass(frozen=True)
class Installed:
    root: Path

    def pins(self) -> list[Path]:
        return sorted(self.root.glob(f"*/{PIN}"))

    def read(self, path: Path, max_bytes: int) -> Skill:
        try:
            pin = msgspec.json.decode(path.read_bytes(), type=Pin)
        except (OSError, msgspec.DecodeError):
            return Skill(name=path.parent.name, path=path, error="its pin is damaged. Install it again, or remove it")
        skill = read_skill(path.parent / pin.entry, max_bytes)
        return replace(skill, name=pin.name, source=pin.source, digest=pin.sha256)

    def add(self, package: "Package") -> None:
        home = self._home(package.name)
        entry = min(name for name in package.files if name.lower() == ENTRY)
        with self._locked():
            home.mkdir(exist_ok=True)
            folder = Path(tempfile.mkdtemp(prefix=f"{package.digest[:12]}-", dir=home))
            pin = Pin(name=package.name, source=package.source, sha256=package.digest, entry=f"{folder.name}/{entry}")
            try:
                package.write(folder, durable=True)
                with (draft := home / f"{PIN}.new").open("wb") as file:
                    file.write(msgspec.json.encode(pin))
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(home / PIN)
            except OSError:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            for old in {*home.iterdir()} - {folder, home / PIN}:
                shutil.rmtree(old, ignore_errors=True)

    def remove(self, name: str) -> bool:
        if not os.path.exists(pin := self._home(name) / PIN):
            return False
        with self._locked():
            pin.unlink(missing_ok=True)
            shutil.rmtree(pin.parent, ignore_errors=True)
        return True

    def _home(self, name: str) -> Path:
        """A name is its author's text, and becomes a folder's only if it is as the spec asks."""
        if re.fullmatch(r"[a-z0-9-]{1,64}", name := name.casefold()):
            return self.root / name
        return self.root / f"_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:32]}"

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock

        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(self.root / ".lock", timeout=LOCK_SECONDS):
                yield
        except OSError as error:
            raise SkillError(f"{self.root} cannot be changed: {error.strerror or error}") from None
