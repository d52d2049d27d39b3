"""Listing and searching, within bounds of time and size."""

import math
import os
import re
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import regex
import trio

from hubbub.plugins.tools.common.tree import Entry, Parts, opened, walk
from hubbub.plugins.tools.common.workspace import Workspace
from hubbub.plugins.tools.files.reading import as_text, regular
from hubbub.plugins.tools.files.settings import Config
from hubbub.schemas import ToolError

_MAX_PATTERN = 1000
_MAX_REPEATS = 10_000
_EXCERPT = 200
_UNBOUNDED = re.compile(r"\(\?([\w-]*x[\w-]*[:)]|[+-]?\d+\)|R\)|&|P[>&])")  # verbose mode hides counts; recursion


@dataclass
class Finder:
    """For one call, in a thread."""

    workspace: Workspace
    config: Config
    visible: Callable[[Entry], bool]
    _began: float = field(default_factory=time.monotonic)
    _withheld: bool = False

    def listing(self, start: Parts, glob: str) -> str:
        """One folder, or with a glob all below it."""
        found = self._entries(start, glob, deep=bool(glob))
        return self._gathered(map(_described, found), "No files.")

    def matches(self, start: Parts, pattern: str, glob: str) -> str:
        compiled = _compiled(pattern)
        files = (entry for entry in self._entries(start, glob, deep=True) if stat.S_ISREG(entry.info.st_mode))
        return self._gathered((line for entry in files for line in self._grep(entry, compiled)), "No matches.")

    def _entries(self, start: Parts, glob: str, deep: bool) -> Iterator[Entry]:
        def allowed(entry: Entry) -> bool:
            if self.workspace.hides(entry.parts):
                return False
            visible = self.visible(entry)
            self._withheld |= not visible
            return visible

        def enter(folder: Entry) -> bool:
            self._seconds_left()
            skipped = any(fnmatchcase(folder.parts[-1], name) for name in self.config.skipped)
            return deep and not skipped and allowed(folder)

        with opened(self.workspace.root, start[:-1]) as above:
            first = Entry(start, os.stat(start[-1] if start else ".", dir_fd=above, follow_symlinks=False))
        for entry in walk(self.workspace.root, start, enter) if first.is_folder else [first]:
            self._seconds_left()
            if _fits(entry.parts, start, glob) and allowed(entry):
                yield entry

    def _grep(self, entry: Entry, pattern: "regex.Pattern[str]") -> Iterator[str]:
        number = 1
        try:
            with regular(self.workspace.root, entry.parts) as file:
                text = as_text(file)
                while text and (line := text.readline(2**20)):
                    bare = line.removesuffix("\n")
                    if found := pattern.search(bare, timeout=self._seconds_left(), concurrent=True):
                        begin = max(0, found.start() - _EXCERPT // 4) if len(bare) > _EXCERPT else 0
                        yield f"{_shown(entry.parts)}:{number}: {bare[begin : begin + _EXCERPT].strip()}"
                    number += line.endswith("\n")
        except TimeoutError:
            raise
        except OSError:
            return  # it has gone, or is locked

    def _seconds_left(self) -> float:
        trio.from_thread.check_cancelled()
        if (left := self._began + self.config.search_seconds - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    def _gathered(self, lines: Iterator[str], nothing: str) -> str:
        kept, room = list[str](), self.config.page_characters
        try:
            for line in lines:
                if len(kept) == self.config.max_results or (room := room - len(line) - 1) < 0:
                    return "\n".join([*kept, "[There are more. Narrow the path or the glob]"])
                kept.append(line)
        except (TimeoutError, MemoryError):
            kept.append(f"[Stopped after {self.config.search_seconds:g} s. Narrow the path, or simplify the pattern]")
        return ("\n".join(kept) or nothing) + "\n[The sandbox's rules keep some files out of this]" * self._withheld


def _compiled(pattern: str) -> "regex.Pattern[str]":
    """One that is no regex is plain text. One in lower case ignores case."""
    # `regex` has the time limit that `re` lacks, but unrolls counted repeats as it compiles, before any limit holds.
    repeats = math.prod(max(int(count), 1) for count in re.findall(r"\{(\d+)", pattern[:_MAX_PATTERN]))
    if len(pattern) > _MAX_PATTERN or repeats > _MAX_REPEATS or _UNBOUNDED.search(pattern):
        raise ToolError("The pattern is too long or too intricate. Give a simpler one.")
    flags = regex.IGNORECASE if pattern == pattern.lower() else 0
    with suppress(regex.error, RecursionError, ValueError, KeyError, OverflowError):
        return regex.compile(pattern, flags, cache_pattern=False)
    return regex.compile(regex.escape(pattern), flags, cache_pattern=False)


def _fits(parts: Parts, start: Parts, glob: str) -> bool:
    """A glob with no slash is for the name. One with a slash is for the path, from `start` or from the top."""
    glob = glob.removeprefix("./")
    paths = ["/".join(parts[len(start) :]), "/".join(parts)] if "/" in glob else [parts[-1]]
    return not glob or any(fnmatchcase(path, each) for path in paths for each in (glob, glob.replace("**/", "")))


def _shown(parts: Parts) -> str:
    """On one line, whatever the name holds."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in "/".join(parts))


def _described(entry: Entry) -> str:
    mode, name = entry.info.st_mode, _shown(entry.parts)
    kind = f"{entry.info.st_size} B" if stat.S_ISREG(mode) else "link" if stat.S_ISLNK(mode) else "special"
    return f"{name}/" if entry.is_folder else f"{name} ({kind})"
