"""Measuring and comparing English and Chinese text."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

import regex
import Stemmer  # type: ignore[import-not-found]

from hubbub.schemas import Language

LanguageChoice = Literal["auto", "en", "zh"]

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}]"
"""Scripts in which a name may touch the next word."""
LETTER = rf"(?V1:[[\p{{L}}\p{{N}}]--{UNSPACED}])"
URL = r"(?:https?://|www\.)(?:[!#-&*-;=?-Z^_a-z~]|\([!#-&*-;=?-Z^_a-z~]{0,200}\))+(?<![.,;:!?*_])"
CODE = r"(?ms:^[ \t]*(?P<fence>```|~~~).*?(?:^[ \t]*(?P=fence)[^\n]*|\Z))|`[^`\n]+`"

_HAN = regex.compile(r"\p{Han}")
_WORD = regex.compile(rf"{LETTER}+(?:['’.,-]{LETTER}+)*")
_TERM = regex.compile(rf"\d+(?:[.,]\d+)*|(?V1:[\p{{L}}--{UNSPACED}])+|{UNSPACED}+")
_SENTENCE = regex.compile(r"\S[^\n]*?(?:[.!?]+[\"'”’)]*(?=\s+[^\s\p{Ll}]|\s*$)|[。！？]+[”’」）]*|$)", regex.MULTILINE)
_NOT_PROSE = regex.compile(f"{CODE}|{URL}")
_SMALL_WORDS = frozenset(
    "a about also an and are as at be been but by can do does for from had has have how if in into is it its more of "  # noqa: SIM905
    "on or our over s so than that the their them there these they this to was we were what when which who why will "
    "with you your".split()
)


class Span(NamedTuple):
    start: int
    end: int


@cache
def _folded(character: str) -> str:
    parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    if character in "™℠":
        return " "
    return "".join(part for part in parts if unicodedata.category(part) not in ("Mn", "Cf")).replace("’", "'")


def fold(text: str) -> str:
    """Without case, width, accents and invisible characters."""
    return "".join(map(_folded, text))


@dataclass(frozen=True)
class Folded:
    original: str
    text: str
    _places: list[int]

    @classmethod
    def of(cls, original: str) -> "Folded":
        return cls(original, fold(original), [at for at, each in enumerate(original) for _ in _folded(each)])

    def span(self, start: int, end: int) -> Span:
        """Where a part of the folded text stands in the original."""
        return Span(self._places[start], self._places[end - 1] + 1)


def prose(text: str) -> str:
    """With blanks for code and addresses, so that every place stays the same."""
    return _NOT_PROSE.sub(lambda match: regex.sub(r"[^\n]", " ", match[0]), text)


def language_of(text: str, choice: LanguageChoice = "auto") -> Language:
    if choice != "auto":
        return choice
    return "zh" if len(_HAN.findall(text := prose(text))) > len(_WORD.findall(text)) else "en"


def words(text: str) -> list[str]:
    return _WORD.findall(prose(text))


def length(text: str) -> int:
    """Words and Chinese characters."""
    return len(words(text)) + len(_HAN.findall(prose(text)))


def sentences(text: str) -> list[Span]:
    return [Span(*match.span()) for match in _SENTENCE.finditer(text)]


def paragraphs(text: str) -> list[Span]:
    """A blank line within a block of code ends none."""
    masked = regex.sub(CODE, lambda match: "x" * len(match[0]), text)
    return [Span(*match.span()) for match in regex.finditer(r"\S[^\n]*(?:\n[ \t]*\S[^\n]*)*", masked)]


def terms_in(folded: str) -> Iterator[tuple[str, Span]]:
    """Numbers, the stems of words that carry meaning, and pairs of Chinese characters."""
    stemmer = Stemmer.Stemmer("english")
    for match in _TERM.finditer(folded):
        term, start = match[0], match.start()
        if regex.match(UNSPACED, term):
            for at in range(max(len(term) - 1, 1)):
                yield term[at : at + 2], Span(start + at, min(start + at + 2, match.end()))
        elif term not in _SMALL_WORDS:
            yield stemmer.stemWord(term.replace(",", "")), Span(*match.span())


def terms(text: str) -> set[str]:
    return {term for term, _ in terms_in(fold(text))}


def coverage(wanted: set[str], found: set[str]) -> float:
    return len(wanted & found) / len(wanted) if wanted else 0.0
