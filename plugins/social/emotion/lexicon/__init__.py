"""Words, phrases and signs, with what each means. It is read on first use."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

STRENGTHS = {"strong": 1.3, "clear": 0.9, "mild": 0.45}
VADER_SCALE = 5  # its ratings run from -4 to 4, and count for less than our own entries
HAN = "\u3400-\u9fff"

_WORD = rf"[{HAN}]|[^\W_{HAN}]+"
_ENDINGS = (("s", ""), ("d", ""), ("ed", ""), ("ing", ""), ("ing", "e"), ("ly", ""), ("ness", ""))
_DRAWN_OUT = re.compile(r"(.)\1{2,}")
_LAUGH = re.compile(r"a?(?:h+[ae]+){2,}h*|l(?:o+l+)+|h{3,}")


class Entry(NamedTuple):
    meaning: str
    """A label, or a role such as `negator`."""
    strength: float = 0.0
    source: str = "word"
    """Or `sign` or `vader`."""


class Lexicon:
    def __init__(self) -> None:
        en, zh, signs = (
            tomllib.loads((files(__name__) / f"{name}.toml").read_text("utf-8")) for name in ("en", "zh", "signs")
        )
        self._simplified = {ord(old): new for old, new in zh.pop("variants").split()}
        self._entries: dict[tuple[str, ...], Entry] = {(word,): entry for word, entry in _vader()}
        for written, entry in (*_listed(en, "word"), *_listed(zh, "word")):
            self._entries[tuple(re.findall(_WORD, written))] = entry
        drawn = {self.fold(written): entry for written, entry in _listed(signs, "sign")}
        self._entries |= {(sign,): entry for sign, entry in drawn.items()}
        self._longest: dict[str, int] = {}  # by a phrase's last token
        for phrase in sorted((phrase for phrase in self._entries if len(phrase) > 1), key=len):
            self._longest[phrase[-1]] = len(phrase)
        faces = "|".join(map(_standing_alone, sorted((sign for sign in drawn if len(sign) > 1), key=len, reverse=True)))
        self._token = re.compile(rf"{faces}|[^\W_{HAN}]+(?:'[a-z]+)+|{_WORD}|\n|[^\s\ufe0f\u200d]")

    def fold(self, text: str) -> str:
        return unicodedata.normalize("NFKC", text).lower().replace("’", "'").translate(self._simplified)

    def tokens(self, text: str) -> list[str]:
        """Words without their apostrophes, single Chinese characters, signs and punctuation."""
        found = self._token.findall(self.fold(text))
        return [token.replace("'", "") if token[0].isalpha() else token for token in found]

    def terms(self, tokens: Sequence[str]) -> list[tuple[str, Entry | None]]:
        """Tokens joined into the longest entries. Going backwards splits Chinese better than going forwards."""
        found, end = list[tuple[str, Entry | None]](), len(tokens)
        while end:
            starts = range(max(end - self._longest.get(tokens[end - 1], 1), 0), end - 1)
            start = next((start for start in starts if tuple(tokens[start:end]) in self._entries), end - 1)
            phrase = tuple(tokens[start:end])
            found.append((" ".join(phrase), self._entries[phrase] if len(phrase) > 1 else self._word(phrase[0])))
            end = start
        return found[::-1]

    def _word(self, word: str) -> Entry | None:
        exact = self._entries.get((word,))
        if (exact and exact.source != "vader") or not (word.isascii() and word.isalpha()):
            return exact
        known = [entry for form in _forms(word) if (entry := self._entries.get((form,)))]
        return next((entry for entry in known if entry.source == "word"), exact or next(iter(known), None))


@cache
def lexicon() -> Lexicon:
    return Lexicon()


def _forms(word: str) -> Iterator[str]:
    if _LAUGH.fullmatch(word):
        yield "haha"
    if _DRAWN_OUT.search(word):
        yield from (_DRAWN_OUT.sub(r"\1\1", word), _DRAWN_OUT.sub(r"\1", word))
    for ending, instead in _ENDINGS:
        if word.endswith(ending) and len(stem := word.removesuffix(ending) + instead) > 3:
            yield stem


def _standing_alone(face: str) -> str:
    """So that `:d` is not found in `key:data`, nor `:3` in `12:30`."""
    before = "(?<![a-z0-9])" if face[0].isalnum() or face[-1] not in "()" else ""
    return f"{before}{re.escape(face)}(?![a-z0-9/])"


def _listed(tables: dict[str, dict[str, str]], source: str) -> Iterator[tuple[str, Entry]]:
    for name, table in tables.items():
        for key, entries in table.items():
            entry = Entry(key) if name == "roles" else Entry(name, STRENGTHS[key], source)
            yield from ((written, entry) for written in entries.split())


def _vader() -> Iterator[tuple[str, Entry]]:
    for line in (files("vaderSentiment") / "vader_lexicon.txt").read_text("utf-8").splitlines():
        word, rating = line.split("\t")[:2]
        if word.isalpha() and len(word) > 2:
            yield (
                word,
                Entry("positive" if float(rating) > 0 else "negative", abs(float(rating)) / VADER_SCALE, "vader"),
            )
