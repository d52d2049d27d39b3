"""One lenient reader for JSON, Python literals and Gemma's notation.

It forgives only what has a single meaning. It never supplies a value, or the end of one.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hubbub.plugins.models.tool_protocol.reading import formats
from hubbub.plugins.models.tool_protocol.reading.cursor import LINE, SPACE, Cursor, CutOff, TooDeep, Unreadable
from hubbub.plugins.models.tool_protocol.reading.tags import tag_at

MAX_DEPTH = 64

_QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’"}
_STOPS = {quote: re.compile(rf"\\.|{quote}", re.S) for quote in (*_QUOTES.values(), '"""', "'''")}
_RAW_ENDS = {quote: re.compile(re.escape(quote)) for quote in formats.RAW_QUOTES}
_COMMENT_END = re.compile(r"\*/")
_KEY = re.compile(r"[\w$.-]*+")
_BARE = re.compile(r"""(?:[^,，{}\[\]()<"'`\s]++|[ \t]++(?![/#]))*+""")
_NUMBER = re.compile(r"[-+]?(?:(?P<whole>0|[1-9]\d*+(?:_\d++)*+)|\d++\.\d*+|\.\d++)(?P<power>[eE][-+]?\d++)?", re.ASCII)
_CONSTANTS = {"true": True, "false": False, "null": None, "none": None}
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.S)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "\n": ""} | {char: char for char in "\"'\\/"}


@dataclass(slots=True)
class Values:
    cursor: Cursor
    python: bool = False
    """A bare word is a variable, and so no value."""
    in_call: bool = False
    """A closing tag shows that the model had finished, and stands in for forgotten brackets."""

    def value(self, depth: int = 0) -> Any:
        cursor = self.cursor
        char = self.skip()
        if char in ("{", "[", "("):
            if depth >= MAX_DEPTH:
                raise TooDeep(f"values are nested more than {MAX_DEPTH} levels deep")
            cursor.pos += 1
            if char == "{":
                return self._object(depth + 1)
            return [self.value(depth + 1) for _ in self.items("]" if char == "[" else ")")]
        if (text := self._string(inner_quotes=depth > 0)) is not None:
            return text
        return self._bare()

    def skip(self) -> str:
        """Passes white space and comments, and gives the next character."""
        cursor = self.cursor
        while True:
            cursor.take(SPACE)
            if (char := cursor.peek()) not in ("#", "/"):
                return char
            if cursor.accept("#") or cursor.accept("//"):
                cursor.take(LINE)
            elif cursor.accept("/*"):
                self._until(_COMMENT_END)
            else:
                return char

    def items(self, closer: str) -> Iterator[None]:
        """Yields at the start of each item, and passes the closing bracket."""
        cursor = self.cursor
        while self.skip() != closer:
            yield
            char = self.skip()
            if char in (",", "，"):
                cursor.pos += 1
            elif self.in_call and tag_at(cursor).ends_call:
                return
            elif self.in_call and closer == "]" and not char and not cursor.truncated:
                return  # a list of whole calls; within arguments, the object around it is still cut off
            elif char != closer and not (closer == "}" and char in _QUOTES):
                raise cursor.expected(f"',' or '{closer}'")
        cursor.pos += 1

    def _object(self, depth: int) -> dict[str, Any]:
        cursor = self.cursor
        members: dict[str, Any] = {}
        for _ in self.items("}"):
            key = self._string(inner_quotes=False)
            if key is None and not (key := cursor.take(_KEY)):
                raise cursor.expected("a key")
            if self.skip() not in (":", "：", "="):
                raise cursor.expected(f"':' after the key {key[:40]!r}")
            cursor.pos += 1
            members[key] = self.value(depth)
            whole_arguments = depth == 1 and key in formats.ARGUMENT_KEYS and isinstance(members[key], dict)
            if self.in_call and whole_arguments and "name" in members and not self.skip() and not cursor.truncated:
                break  # only the envelope's brace is missing
        return members

    def _string(self, *, inner_quotes: bool) -> str | None:
        cursor = self.cursor
        if cursor.peek() == "<":
            return next((self._until(end) for quote, end in _RAW_ENDS.items() if cursor.accept(quote)), None)
        raw = self.python and cursor.peek(2) in ('r"', "r'")
        cursor.pos += raw
        if (quote := _QUOTES.get(cursor.peek())) is None:
            return None
        if cursor.accept(quote * 3):
            quote, inner_quotes = quote * 3, False
        else:
            cursor.pos += 1
        start = cursor.pos
        while stop := cursor.seek(_STOPS[quote]):
            cursor.pos = stop.end()
            if stop[0] == quote and (not inner_quotes or self._string_may_end()):
                text = cursor.text[start : stop.start()]
                return text if raw else _unescaped(text)
        cursor.wait()
        raise CutOff

    def _string_may_end(self) -> bool:
        """Tells a closing quote from one that should have been escaped, by what follows it."""
        ahead = self.cursor.fork()
        gap, char = ahead.take(SPACE), ahead.peek()
        return char in ",，:}])" or "\n" in gap or (bool(gap) and char in "\"'/#+") or tag_at(ahead).ends_call

    def _until(self, end: re.Pattern[str]) -> str:
        cursor, start = self.cursor, self.cursor.pos
        if not (found := cursor.seek(end)):
            cursor.wait()
            raise CutOff
        cursor.pos = found.end()
        return cursor.text[start : found.start()]

    def _bare(self) -> Any:
        cursor, start = self.cursor, self.cursor.pos
        word = cursor.take(_BARE).rstrip()
        if word.lower() in _CONSTANTS:
            return _CONSTANTS[word.lower()]
        if number := _NUMBER.fullmatch(word):
            if not math.isfinite(float(word)):
                raise Unreadable(f"the number {word[:20]} is too large")
            return int(word) if number["whole"] and not number["power"] else float(word)
        if not cursor.peek():
            raise CutOff
        if self.python or not word[:1].isalnum() or ": " in word or word in ("NaN", "Infinity", "undefined"):
            raise cursor.fork(start).expected("a literal value")
        return word


def _unescaped(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        # An unknown escape is a path or a pattern, and keeps its backslash.
        return chr(int(escape[1][1:], 16)) if len(escape[1]) > 1 else _ESCAPES.get(escape[1], escape[0])

    if "\\" not in text:
        return text
    return _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
