"""From text to the terms that an index matches. Scripts without spaces are matched by pairs of characters."""

import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from hubbub.plugins.storage.common.vocabulary import IRREGULAR, STOP_CHARACTERS, STOP_PAIRS, STOP_WORDS
from hubbub.schemas import Entry

if TYPE_CHECKING:
    import regex
    import Stemmer  # type: ignore[import-not-found]

TITLE_WEIGHT = 2
CHARACTER_WEIGHT = 0.3  # of one character of a longer run
MAX_QUERY_CHARACTERS = 4000
MAX_WORD = 64

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3007\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_UNSPACED += "\U00020000-\U0003134f"
_is_unspaced = re.compile(f"[{_UNSPACED}]").match
_ASCII_WORDS = re.compile(r"[A-Za-z0-9]+(?:'[A-Za-z]+)?(?:(?<=\b[A-Za-z])(?:\+\+|#))?")
_ACCENTS = re.compile("[\u0300-\u036f]")
_ENDINGS = re.compile(r"'(s|m|d|re|ve|ll)$")
_stemming = threading.Lock()


def terms(text: str) -> list[str]:
    return _terms(_words(text))


def counted(entry: Entry) -> Counter[str]:
    """What an entry is found by: its terms, and each character of its unspaced runs."""
    counts = Counter[str]()
    for text in (entry.text, *[entry.title] * TITLE_WEIGHT):
        words = _words(text)
        counts.update(_terms(words))
        if not text.isascii():
            counts.update(_characters(words))
    return counts


def weighted(query: str) -> dict[str, float]:
    words = _words(query[:MAX_QUERY_CHARACTERS])
    parts = (character for character in _characters(words) if character not in STOP_CHARACTERS)
    return dict.fromkeys(parts, CHARACTER_WEIGHT) | dict.fromkeys(_terms(words), 1.0)


def _words(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORDS.findall(text)
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.replace("’", "'").replace("\xad", "")))
    return _any_words().findall(unicodedata.normalize("NFC", plain))


@cache
def _any_words() -> "regex.Pattern[str]":
    import regex

    letters = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}\ufe0f]]"
    spaced = rf"{letters}+(?:'[A-Za-z]+)?(?:(?<=(?<![A-Za-z0-9])[A-Za-z])(?:\+\+|#))?"
    return regex.compile(rf"(?V1)[{_UNSPACED}]+|{spaced}|\p{{Emoji_Presentation}}")


def _characters(words: list[str]) -> Iterator[str]:
    return (character for word in words if len(word) > 1 and _is_unspaced(word) for character in word)


def _terms(words: list[str]) -> list[str]:
    return [term for word in words for piece in ((word,) if word.isascii() else _pairs(word)) for term in _term(piece)]


def _pairs(word: str) -> list[str]:
    return [word[start : start + 2] for start in range(max(len(word) - 1, 1))] if _is_unspaced(word) else [word]


@lru_cache(maxsize=50_000)
def _term(word: str) -> tuple[str, ...]:
    if _is_unspaced(word):
        return () if word in STOP_PAIRS or word in STOP_CHARACTERS else (word,)
    folded = _ENDINGS.sub("", word[:MAX_WORD].casefold())
    if (folded in STOP_WORDS and not (len(word) > 1 and word.isupper())) or folded.endswith("n't"):  # "IT" is a word
        return ()
    with _stemming:
        return (_stemmer().stemWord(IRREGULAR.get(folded, folded)),)


@cache
def _stemmer() -> "Stemmer.Stemmer":
    import Stemmer

    return Stemmer.Stemmer("english", 0)
