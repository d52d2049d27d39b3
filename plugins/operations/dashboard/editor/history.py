"""What each save replaced. It may hold secrets, so it lies in files of mode 600, and not in the store."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hubbub.plugins.common.saving import replace_file
from hubbub.schemas import InputError, Value, decode, encode

KEPT = 30


class Revision(Value, frozen=True, kw_only=True):
    id: str
    time: float
    operator: str
    text: str
    """The file before the save."""
    variables: dict[str, str]
    """The values in `.env` that the save overwrote."""


@dataclass(frozen=True)
class History:
    folder: Path

    def revisions(self) -> list[Revision]:
        """The newest first."""
        found = []
        for path in self._files():
            with suppress(OSError, ValueError):
                found.append(decode(path.read_bytes(), Revision))
        return found

    def add(self, revision: Revision) -> None:
        replace_file(self.folder / f"{revision.id}.json", encode(revision), 0o600)
        for path in self._files()[KEPT:]:
            path.unlink(missing_ok=True)

    def drop(self, revision: Revision) -> None:
        (self.folder / f"{revision.id}.json").unlink(missing_ok=True)

    def before(self, revision_id: str) -> tuple[str, dict[str, str]]:
        """The file and the variables as they were before that save, and so before all later ones."""
        variables: dict[str, str] = {}
        for revision in self.revisions():
            variables |= revision.variables
            if revision.id == revision_id:
                return revision.text, variables
        raise InputError("that version is no longer kept.")

    def _files(self) -> list[Path]:
        return sorted((path for path in self.folder.glob("*.json") if re.fullmatch(r"\w+", path.stem)), reverse=True)
