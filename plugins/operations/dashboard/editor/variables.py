"""Secrets in `.env`."""

import io
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from hubbub.kernel import read_text
from hubbub.plugins.common.saving import replace_file

MAX_BYTES = 2**20


@dataclass(frozen=True)
class DotEnv:
    path: Path

    def _bindings(self) -> list[Binding]:
        return [*parse_stream(io.StringIO(read_text(self.path, MAX_BYTES) if self.path.exists() else ""))]

    def values(self) -> dict[str, str]:
        """Those in effect: the process's own environment outranks the file."""
        return {each.key: each.value or "" for each in self._bindings() if each.key and each.key not in os.environ}

    def set(self, values: Mapping[str, str]) -> None:
        """Every other line stays as it is. This blocks."""
        lines, new = [], dict(values)
        for each in self._bindings():
            if each.key and each.key in values:
                new.pop(each.key, None)
                blank = each.original.string[: -len(each.original.string.lstrip())]
                lines.append(blank + _line(each.key, values[each.key]))
            else:
                lines.append(each.original.string)
        text = "".join(lines)
        text += "\n" * bool(text and not text.endswith("\n")) + "".join(_line(*pair) for pair in new.items())
        replace_file(self.path, text.encode(), 0o600)


def _line(name: str, value: str) -> str:
    """Within single quotes nothing is expanded."""
    escaped = value.replace("\\", "\\\\").replace("'", "\\'")
    return f"{name}={value}\n" if re.fullmatch(r"[\w.:/+=@-]*", value, re.ASCII) else f"{name}='{escaped}'\n"


def fresh_name(words: list[str], *taken: Mapping[str, object]) -> str:
    stem = re.sub(r"[^A-Z0-9]+", "_", "_".join(words).upper()).strip("_")
    stem = stem if stem[:1].isalpha() else f"SECRET_{stem}".rstrip("_")
    names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if not any(name in each for each in taken))
