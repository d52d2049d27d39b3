"""A file that people edit while the bot runs. A bad edit leaves its good versions in force."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hubbub.kernel import read_text
from hubbub.plugins.reasoning.prompts.versions import Version, Versions
from hubbub.schemas import InputError

MAX_BYTES = 2**20


@dataclass
class Watched:
    name: str
    path: Path
    check: Callable[[str, str], object]
    """Takes its name and its text, and raises an `InputError` that names the line."""
    log: logging.Logger
    versions: tuple[Version, ...] = ()
    """The newest first."""
    fault: str = ""
    _stamp: object = None

    async def refresh(self, history: Versions) -> None:
        if (stamp := _stamp_of(self.path)) == self._stamp:
            return
        try:
            self.check(self.name, text := read_text(self.path, MAX_BYTES))
        except InputError as error:
            self.versions, self.fault = await history.of(self.name), ""
            self.report(str(error), self.versions[:1])
        else:
            self.versions, self.fault = await history.of(self.name, text), ""
        self._stamp = stamp

    def report(self, fault: str, fallback: tuple[Version, ...]) -> None:
        """Once for each edit."""
        if not self.fault:
            self.fault = fault
            self.log.error(
                "%s %s", fault, f"Version {fallback[0].number} stands in." if fallback else "It is left out."
            )


def _stamp_of(path: Path) -> object:
    try:
        found = path.stat()
    except OSError as error:
        return error.errno
    return found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino
