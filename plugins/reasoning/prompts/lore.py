"""Which lore entries a turn gets."""

import unicodedata
from collections.abc import Sequence

from hubbub.schemas import Lore

SAMPLE = 4000  # characters of each message

_UNSPACED = 0x2E80  # from here on, scripts put no space between words


def relevant(entries: Sequence[Lore], texts: Sequence[str], room: int) -> list[str]:
    """`texts` are oldest first. When room is short, the entries that came up last have it."""
    chosen: dict[str, None] = {}
    for text in map(_fold, reversed(texts)):
        for entry in entries:
            fits = entry.text not in chosen and len(entry.text) <= room
            if fits and any(_occurs(_fold(keyword), text) for keyword in entry.keywords):
                chosen[entry.text] = None
                room -= len(entry.text)
    return [*chosen]


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text[:SAMPLE]).casefold().split())


def _occurs(keyword: str, text: str) -> bool:
    """As a whole word or its regular plural, so "tea" is not in "team"."""
    return any(_stands_alone(form, text) for form in (keyword, _plural(keyword))) if keyword else False


def _plural(word: str) -> str:
    if word.endswith(("s", "x", "z", "ch", "sh")):
        return f"{word}es"
    return f"{word[:-1]}ies" if word.endswith("y") and word[-2:-1] not in "aeiou" else f"{word}s"


def _stands_alone(word: str, text: str) -> bool:
    start = -1
    while (start := text.find(word, start + 1)) >= 0:
        if not _joins(text[:start][-1:], word[0]) and not _joins(word[-1], text[start + len(word) :][:1]):
            return True
    return False


def _joins(*pair: str) -> bool:
    return all(letter.isalnum() and ord(letter) < _UNSPACED for letter in pair)
