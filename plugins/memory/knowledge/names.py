"""Names and titles in text, found with no model, in the one form in which the graph compares them."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

MAX_WORDS = 8
MAX_HAN = 6

_HAN = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_HAN}]|[^\W_{_HAN}]+")
_IS_HAN = re.compile(rf"[{_HAN}]").match
_ACCENTS = re.compile("[\u0300-\u036f]")
_BREAK = re.compile(r"[;!?()\[\]\"“”|\n。，、；！？（）《》「」]|(?<=\w{3})\.\s")
_QUOTED = re.compile(r"[《「『]([^《》「」『』\n]{2,20})[》」』]")
_QUALIFIER = re.compile(r"\s*[(（][^()（）]*[)）]\s*$")
_JOINERS = frozenset("of the de del la le van von der da di du al".split())  # noqa: SIM905
_OPENERS = frozenset(
    """a an the this that these those it its he his she her they their we our you your i my there in on at of for from
    to by with as and but or if when while after before during since although however what which who whose where why
    how is are was were do does did both also all some many most no not one other january february march april may
    june july august september october november december""".split()  # noqa: SIM905
)


class Span(NamedTuple):
    name: str
    start: int
    end: int
    proper: bool
    """It is written as a name would be."""


def _words(text: str) -> list[str]:
    return _WORD.findall(text if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))


def normal(name: str) -> str:
    return " ".join(_words(name)).casefold().removeprefix("the ")


def titled(title: str) -> list[str]:
    """What a text may call a document: "Paris, Texas (film)" is "Paris, Texas", or "Paris"."""
    bare = _QUALIFIER.sub("", title) or title
    return [name for name in dict.fromkeys([normal(bare), normal(bare.partition(", ")[0])]) if len(name) > 1]


def names_in(text: str) -> list[str]:
    """Runs of capitalised words, their parts on either side of an "of", and what stands in Chinese title marks."""
    found = [normal(quoted) for quoted in _QUOTED.findall(text)]
    for clause in _BREAK.split(text):
        for piece in re.split("[,:]", clause):
            found += (name for run in _runs(_words(piece)) for name in _readings(run))
    return [name for name in dict.fromkeys(found) if len(name) > 2]


def _runs(words: list[str]) -> Iterator[list[str]]:
    run: list[str] = []
    for word in [*words, ""]:
        if (word[:1].isupper() and (run or word.casefold() not in _OPENERS)) or (run and word in _JOINERS):
            run.append(word)
        elif run:
            yield run
            run = []


def _readings(run: list[str]) -> Iterator[str]:
    while run[-1] in _JOINERS:
        run.pop()
    if len(run) <= MAX_WORDS:
        yield " ".join(run).casefold()
    if not _JOINERS.isdisjoint(run):
        parts = " ".join("|" if word in _JOINERS else word for word in run).split("|")
        yield from (part.strip().casefold() for part in parts)


def spans(text: str, *, any_case: bool = False) -> Iterator[Span]:
    """Each run of words that could be a title. Unless `any_case`, none that starts in lower case."""
    offset = 0
    for clause in _BREAK.split(text):
        words = _words(clause)
        folded = [word.casefold() for word in words]
        for start, first in enumerate(words):
            han, opens = bool(_IS_HAN(first)), not first[0].islower()
            if folded[start] == "the" or not (opens or any_case):
                continue
            for end in range(
                start + 1 + han, min(start + (MAX_HAN if han and not any_case else MAX_WORDS), len(words)) + 1
            ):
                if end - start > 1 or folded[start] not in _OPENERS:
                    yield Span(" ".join(folded[start:end]), offset + start, offset + end, opens)
        offset += len(words)


def longest(found: list[Span]) -> list[Span]:
    """Those that are no part of another: "New York" does not name York."""
    return [
        span
        for span in found
        if not any(other.start <= span.start and span.end <= other.end and other != span for other in found)
    ]
