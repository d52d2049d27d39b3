"""The simple commands in a shell line, as far as `sh` and `bash` are sure to read it alike.

A full parser would accept more. This one is meant to give up, with `Unsure`, on all that it does not know.
"""

import re
from dataclasses import dataclass, field

MAX_DEPTH = 16

_BLANK = re.compile(r"[ \t]++(?:\\\n)*+|#[^\n]*+")
_SEPARATOR = re.compile(r"&&|\|\||\|&|[;|\n]|&(?!>)")
_REDIRECTION = re.compile(r"\d*+(<<<|<<-?|[<>]&|<>|>>|>\||[<>](?!\())[ \t]*+|(&>>?)[ \t]*+")
_BARE = re.compile(r"""(?:[^ \t\n;&|()<>'"\\`$*?\[{]++|\{\}|[\[{](?=[ \t\n]))++""")
_QUOTED = re.compile(r"'([^']*+)'|\\([^\n])")
_IN_QUOTES = re.compile(r"""([^"\\`$]++|\$(?![\w@*#?$!{\[(\\-]))|\\([$`"\\])|\\\n|(\\)""")
_WILDCARD = re.compile(r"[*?\[{]")
_DOLLAR = re.compile(r"""\$(?![\w@*#?$!{\[(\\'"-])""")
_VALUE = re.compile(r"\$(?:\w++|[@*#?$!-]|\{\w++(?:(?::-|[#%])[\w#%/.*,-]*+)?\}|\(\([\d +*/%-]++\)\))")
_BACKTICKS = re.compile(r"`([^`\\]*+)`")
_SUBSTITUTION = re.compile(r"\$\((?!\()")
_PROCESS = re.compile(r"[<>]\(")
_LIVE_TEXT = re.compile(r"[`\\]|\$[({\[]")
_HARMLESS = re.compile(r"[<>]& [\d-]|\S+ /dev/null")

_LEADING = frozenset(["!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done"])
_UNKNOWN = frozenset(["[[", "case", "coproc", "function", "select"])
KEYWORDS = _LEADING | _UNKNOWN


class Unsure(Exception):
    """The line may run anything."""


@dataclass(frozen=True)
class Word:
    text: str
    """Without its quotes, and only up to the first part that the shell expands."""
    whole: bool = True
    source: str = ""


@dataclass
class Script:
    commands: list[list[Word]] = field(default_factory=list)
    """Those in substitutions too."""
    redirections: list[list[Word]] = field(default_factory=list)
    """An operator and a file each."""
    tokens: list[str] = field(default_factory=list)


def parse(line: str, depth: int = 0) -> Script:
    if "\0" in line:
        raise Unsure
    _Parser(line, script := Script()).commands(depth, nested=False)
    return script


class _Parser:
    def __init__(self, text: str, script: Script) -> None:
        self._text, self._script, self._at = text, script, 0
        self._documents: list[tuple[Word, bool]] = []  # the delimiters that wait for the end of this line

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found

    def _skip(self, text: str) -> bool:
        found = self._text.startswith(text, self._at)
        self._at += len(text) * found
        return found

    def commands(self, depth: int, *, nested: bool) -> None:
        """Up to the end, or if `nested` up to the closing bracket."""
        if depth > MAX_DEPTH:
            raise Unsure
        words: list[Word] = []
        ended = False  # by `&>` in dash, though not in bash
        while self._at < len(self._text):
            if self._take(_BLANK):
                continue
            if nested and self._skip(")"):
                self._script.commands += [words] if words else []
                return
            if separator := self._take(_SEPARATOR):
                self._script.commands += [words] if words else []
                self._script.tokens.append(separator[0])
                words, ended = [], False
                if separator[0] == "\n":
                    self._pass_documents(nested)
            elif redirection := self._take(_REDIRECTION):
                ended |= bool(redirection[2])
                self._redirect(redirection, depth, nested)
            elif not words and self._skip("("):
                if self._skip("("):
                    raise Unsure
                self.commands(depth + 1, nested=True)
            else:
                word = self._word(depth)
                if ended or (not words and word.source in _UNKNOWN):
                    raise Unsure
                words += [word] if words or word.source not in _LEADING else []
                self._script.tokens.append(word.text if word.whole else word.source)
        if nested or self._documents:
            raise Unsure
        self._script.commands += [words] if words else []

    def _redirect(self, found: re.Match[str], depth: int, nested: bool) -> None:
        if found[0][:2].isdigit():  # dash takes two digits for an argument
            raise Unsure
        operator, word = found[1] or found[2], self._word(depth)
        self._script.tokens += operator, word.source
        if word.source.startswith("#") or (operator in ("<<", "<<-") and (nested or not word.whole)):
            raise Unsure
        if operator in ("<<", "<<-"):
            self._documents.append((word, operator == "<<-"))
        elif operator != "<<<" and not (word.whole and _HARMLESS.fullmatch(f"{operator} {word.text}")):
            self._script.redirections.append([Word("<" if operator == "<" else ">"), word])

    def _pass_documents(self, nested: bool) -> None:
        for delimiter, indented in self._documents:
            tabs = r"\t*+" * indented
            end = re.compile(rf"^{tabs}{re.escape(delimiter.text)}$", re.MULTILINE).search(self._text, self._at)
            expands = delimiter.source == delimiter.text
            if nested or not end or "\n" in delimiter.text:
                raise Unsure
            if expands and _LIVE_TEXT.search(self._text, self._at, end.start()):
                raise Unsure
            self._at = min(end.end() + 1, len(self._text))
        self._documents = []

    def _word(self, depth: int) -> Word:
        start = self._at
        pieces: list[str | None] = []  # None for what the shell expands
        while True:
            if found := self._take(_BARE) or self._take(_DOLLAR):
                pieces.append(found[0])
            elif found := self._take(_QUOTED):
                pieces.append(found[1] or found[2] or "")
            elif self._skip('"'):
                pieces += self._quoted(depth)
            elif self._take(_PROCESS):
                self.commands(depth + 1, nested=True)
                pieces.append(None)
            elif self._take(_WILDCARD) or self._expansion(depth):
                pieces.append(None)
            elif self._at == start or self._text[self._at : self._at + 1] not in " \t\n;&|()<>":
                raise Unsure
            else:
                known = pieces[: pieces.index(None)] if None in pieces else pieces
                return Word("".join(filter(None, known)), None not in pieces, self._text[start : self._at])

    def _quoted(self, depth: int) -> list[str | None]:
        pieces: list[str | None] = []
        while not self._skip('"'):
            if found := self._take(_IN_QUOTES):
                pieces.append(found[1] or found[2] or found[3] or "")
            elif self._expansion(depth):
                pieces.append(None)
            else:
                raise Unsure
        return pieces

    def _expansion(self, depth: int) -> bool:
        if self._take(_SUBSTITUTION):
            self.commands(depth + 1, nested=True)
        elif found := self._take(_BACKTICKS):
            _Parser(found[1], self._script).commands(depth + 1, nested=False)
        else:
            return bool(self._take(_VALUE))
        return True
