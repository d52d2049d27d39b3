"""Files as targets."""

import os
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from hubbub.plugins.tools.sandbox.patterns import Fit, regex_in, searcher, translated
from hubbub.schemas import ToolError, well_formed


@dataclass(frozen=True)
class File:
    path: str
    absolute: str = ""
    """Where it is known, for globs that start at the root."""
    aside: bool = False

    @classmethod
    def resolved(cls, path: str, folder: Path) -> "File":
        """Where a path really leads, past `..` and links: relative if that is within `folder`."""
        root = folder.resolve()
        try:
            real = Path(os.path.realpath(root / os.path.expanduser(path)))
        except ValueError as error:
            raise ToolError(f"{path!r} is no path: {error}") from None
        shown = real.relative_to(root) if real.is_relative_to(root) else real
        return cls(well_formed(shown.as_posix()), well_formed(real.as_posix()))

    def fit(self, pattern: str) -> Fit:
        if regex := regex_in(pattern, path=True):
            loose, path = regex, self.path
        else:
            glob = os.path.expanduser(pattern).removeprefix("./") + "**" * pattern.endswith("/")
            regex, loose = (translated(one, "[^/]", tail="/**") for one in (glob, _composed(glob)))
            path = self.absolute if self.absolute and glob.startswith("/") else self.path
        if searcher(regex)(path):
            return Fit.YES
        # Many file systems ignore case, and how an accent is encoded.
        return Fit.MAYBE if searcher(f"(?i){loose}")(_composed(path)) else Fit.NO


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
