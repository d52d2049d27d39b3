"""Globs and `/regexes/`. Both run on pydantic's Rust engine, whose time is linear in the target."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import Protocol

from pydantic_core import SchemaError, SchemaValidator, core_schema

_SLASHED = re.compile(r"/(.+)/(i?)", re.DOTALL)
_REGEX_ONLY = re.compile(r"[\\^$|()\[\]{}+]|\.[*?]")
_GLOB = re.compile(r"\*\*/|\*+|.", re.DOTALL)


class Fit(IntEnum):
    """A rule that may fit can make a verdict stricter. Only one that surely fits can loosen it."""

    NO = 0
    MAYBE = 1
    YES = 2


class Target(Protocol):
    @property
    def aside(self) -> bool:
        """It is a second look at another target, so it counts only where a pattern picks it out."""

    def fit(self, pattern: str) -> Fit: ...


def regex_in(pattern: str, *, path: bool = False) -> str | None:
    """None for a glob. Without a sign of a regex, `/a/b/` is a path, and so is `/a/` where paths are matched."""
    if not (found := _SLASHED.fullmatch(pattern)):
        return None
    body, flags = found.groups()
    if not _REGEX_ONLY.search(body) and (path or "/" in body):
        return None
    return f"(?i){body}" if flags else body


@lru_cache(maxsize=4096)
def searcher(regex: str) -> Callable[[str], bool]:
    """Raises `ValueError` for a bad regex."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=regex, regex_engine="rust-regex")).isinstance_python
    except SchemaError as error:
        cause = str(error).splitlines()[-1].strip().removeprefix("error: ").removeprefix("SchemaError: ")
        raise ValueError(f"is a bad regex: {cause}") from None


def literal(text: str) -> str:
    return "".join(sign if sign.isalnum() else f"\\x{{{ord(sign):x}}}" for sign in text)


@lru_cache(maxsize=4096)
def translated(glob: str, one: str = ".", *, tail: str = "") -> str:
    """A glob as a regex in which `*` and `?` match `one`. A `tail` at its end may also be missing."""
    meanings = {"**/": "(?:.*/)?", "*": f"{one}*", "?": one}

    def spelt(text: str) -> str:
        return "".join(meanings.get(part) or (".*" if "*" in part else literal(part)) for part in _GLOB.findall(text))

    if tail and glob.endswith(tail):
        return rf"(?s)\A{spelt(glob.removesuffix(tail))}(?:{spelt(tail)})?\z"
    return rf"(?s)\A{spelt(glob)}\z"


def is_named(name: str, pattern: str) -> bool:
    """For tools, actions and chats."""
    if "*" not in pattern and "?" not in pattern and not pattern.startswith("/"):
        return name == pattern
    return searcher(regex_in(pattern) or translated(pattern))(name)


@dataclass(frozen=True)
class Plain:
    """A target of an action that the sandbox knows nothing more about, or with None, the lack of one."""

    text: str | None
    aside: bool = False

    def fit(self, pattern: str) -> Fit:
        if self.text is None:
            return Fit.NO
        return Fit.YES if searcher(regex_in(pattern) or translated(pattern, "[^/]"))(self.text) else Fit.NO
