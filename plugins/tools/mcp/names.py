"""`server__tool`, in a form that every provider takes: ASCII, at most 64 characters, and a letter first."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Collection

MAX_NAME = 64
MAX_PREFIX = 32


def prefixes(servers: Collection[str]) -> dict[str, str]:
    """None holds `__` or ends in `_`, so no server can give a tool another server's name, and with it its rules."""

    def plain(name: str) -> str:
        text = re.sub("_+", "_", _plain(name)).strip("_")
        return text if text[:1].isalpha() else f"mcp-{text}"

    return _distinct(servers, plain, MAX_PREFIX)


def tool_names(prefix: str, tools: Collection[str]) -> dict[str, str]:
    return {tool: f"{prefix}__{name}" for tool, name in _distinct(tools, _plain, MAX_NAME - len(prefix) - 2).items()}


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", name)


def _distinct(names: Collection[str], plain: Callable[[str], str], room: int) -> dict[str, str]:
    """A name that loses too much, or meets another, gets a digest. The order of the names does not matter."""
    wanted = Counter(map(plain, names))

    def fitted(name: str) -> str:
        text = plain(name)
        if len(text) <= room and (text == name or (name.isascii() and wanted[text] == 1)):
            return text
        digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
        return f"{text[: room - 9].rstrip('_-')}-{digest}".lstrip("-")

    made = {name: fitted(name) for name in names}
    taken = Counter(made.values())
    return {name: text for name, text in made.items() if taken[text] == 1 or text == name}
