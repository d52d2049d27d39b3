"""The rule checker: length, keywords, banned words, readability, and each platform's own rules."""

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal

import regex
from pydantic import Field, NonNegativeInt, PositiveInt

from hubbub.contrib.geo.inputs import Names
from hubbub.contrib.geo.names import occurrences
from hubbub.contrib.geo.text import URL, Folded, language_of, length, prose, sentences, words
from hubbub.kernel import Settings

STUFFING_FROM = 3  # uses: in a short text, fewer are dense by themselves

Rule = Literal["length", "title", "keywords", "banned_words", "readability", "links"]


class Rules(Settings):
    min_length: NonNegativeInt = 0
    max_length: PositiveInt | None = None
    max_characters: PositiveInt | None = None
    max_title_characters: PositiveInt | None = None
    banned_words: Names = ()
    min_readability: float = Field(default=0, ge=0, le=100)
    max_keyword_density: float = Field(default=0.06, gt=0, le=1)
    links: bool = True

    def under(self, other: "Rules") -> "Rules":
        """What `other` sets wins, but banned words add up."""
        banned = {"banned_words": (*self.banned_words, *other.banned_words)}
        return self.model_copy(update=other.model_dump(exclude_unset=True) | banned)


@dataclass(frozen=True)
class Violation:
    rule: Rule
    message: str


@dataclass(frozen=True)
class Verdict:
    passed: bool
    violations: list[Violation]
    length: int
    readability: int
    text: str


@cache
def built_in_platforms() -> Mapping[str, Rules]:
    tables = tomllib.loads(files("hubbub.contrib.geo").joinpath("platforms.toml").read_text("utf-8"))
    return {name: Rules(**table) for name, table in tables.items()}


def title_of(text: str) -> str:
    match = regex.match(r"\s*#[ \t]+(\S[^\n]*)", text)
    return match[1].strip() if match else ""


def density(text: Folded, size: int, keyword: str) -> tuple[int, float]:
    """How often it is used, and which part of the text's `size` that makes."""
    count = len(occurrences(text, keyword))
    return count, count * length(keyword) / max(size, 1)


def readability(text: str) -> int:
    """Flesch's reading ease, from 0 to 100. For Chinese, 100 at 15 characters a sentence, and 0 at 80."""
    body = regex.sub(r"(?m)^[ \t]*[#|].*", "", prose(text))
    sizes = [size for span in sentences(body) if (size := length(body[slice(*span)]))]
    if not sizes:
        return 100
    mean = sum(sizes) / len(sizes)
    if language_of(body) == "zh":
        score = (80 - mean) / 65 * 100
    else:
        score = 206.835 - 1.015 * mean - 84.6 * sum(map(_syllables, words(body))) / sum(sizes)
    return round(min(max(score, 0), 100))


def _syllables(word: str) -> int:
    spoken = regex.sub(r"(?<=[^aeiouyl]|[aeiouy]l)e$|(?<=[^aeiouytd])ed$|(?<=[^aeiouyscgxzh])es$", "", word.lower())
    return max(len(regex.findall("[aeiouy]+", spoken)), 1)


def judge(text: str, rules: Rules, keywords: Names) -> Verdict:
    size, ease = length(text), readability(text)
    violations = [Violation(*each) for each in _broken(text, size, ease, rules, keywords)]
    return Verdict(not violations, violations, size, ease, text)


def _broken(text: str, size: int, ease: int, rules: Rules, keywords: Names) -> Iterator[tuple[Rule, str]]:
    title, folded = title_of(text), Folded.of(prose(text))
    if size < rules.min_length:
        yield "length", f"it has {size:,} words or Chinese characters, and needs {rules.min_length:,}"
    if rules.max_length and size > rules.max_length:
        yield "length", f"it has {size:,} words or Chinese characters, and may have {rules.max_length:,}"
    if rules.max_characters and len(text) > rules.max_characters:
        yield "length", f"it has {len(text):,} characters, and may have {rules.max_characters:,}"
    if rules.max_title_characters and len(title) > rules.max_title_characters:
        yield "title", f"its title has {len(title)} characters, and may have {rules.max_title_characters}"
    for keyword in keywords:
        count, part = density(folded, size, keyword)
        if not count:
            yield "keywords", f"it lacks the keyword {keyword!r}"
        elif count > STUFFING_FROM and part > rules.max_keyword_density:
            yield "keywords", f"{keyword!r} makes {part:.1%} of it, and may make {rules.max_keyword_density:.1%}"
    for word in dict.fromkeys(rules.banned_words):
        if occurrences(folded, word):
            yield "banned_words", f"it has the banned {word!r}"
    if ease < rules.min_readability:
        yield (
            "readability",
            f"its readability is {ease}, and needs to be {rules.min_readability:g}: shorten its sentences",
        )
    if not rules.links and (link := regex.search(URL, text)):
        yield "links", f"it may have no links, and has {link[0][:200]}"
