"""Where a text names something, in any case and width, or with a small misspelling."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import regex
from rapidfuzz.distance import OSA

from hubbub.contrib.geo.text import LETTER, Folded, Span, fold

if TYPE_CHECKING:
    from spellchecker import SpellChecker

ONE_SLIP_FROM, TWO_SLIPS_FROM = 5, 10  # letters
HOMOPHONE_FROM = 3  # characters

_TOKEN = regex.compile(f"{LETTER}+")
_GAP = r"[\s\-_.]{0,2}"


@dataclass(frozen=True)
class Mention:
    owner: str
    span: Span
    exact: bool


def occurrences(text: Folded, phrase: str) -> list[Span]:
    """As whole words. Blanks and hyphens within the phrase may be missing."""
    if not (parts := fold(phrase).replace("-", " ").split()):
        return []
    before = f"(?<!{LETTER})" if _TOKEN.match(parts[0][0]) else ""
    after = f"(?!{LETTER})" if _TOKEN.match(parts[-1][-1]) else ""
    pattern = before + _GAP.join(
        regex.sub(r"(?<=\p{Han})(?=\w)|(?<=\w)(?=\p{Han})", " ?", regex.escape(p)) for p in parts
    )
    return [text.span(*match.span()) for match in regex.finditer(pattern + after, text.text)]


def mentions(text: Folded, names: Mapping[str, Sequence[str]]) -> list[Mention]:
    """`names` has each owner's. Where two overlap, the exact one counts, and then the longer."""
    tokens = [*_TOKEN.finditer(text.text)]
    found = [
        Mention(owner, span, exact)
        for owner, each in names.items()
        for name in each
        for exact, spans in ((True, occurrences(text, name)), (False, _misspellings(text, tokens, fold(name))))
        for span in spans
    ]
    kept, taken = [], set[int]()
    for mention in sorted(found, key=lambda each: (not each.exact, each.span.start - each.span.end)):
        if taken.isdisjoint(places := range(*mention.span)):
            kept.append(mention)
            taken.update(places)
    return sorted(kept, key=lambda mention: mention.span)


def _misspellings(text: Folded, tokens: Sequence[regex.Match[str]], name: str) -> Iterator[Span]:
    if regex.fullmatch(rf"\p{{Han}}{{{HOMOPHONE_FROM},}}", name):
        yield from _homophones(text, name)
    parts = _TOKEN.findall(name)
    if len(whole := "".join(parts)) < ONE_SLIP_FROM or not regex.fullmatch(rf"(?:{LETTER}|[\s\-.'])+", name):
        return
    slips = 1 + (len(whole) >= TWO_SLIPS_FROM)
    for first in (at for at, token in enumerate(tokens) if token[0][0] == whole[0]):
        for last in range(first, min(first + len(parts) + 1, len(tokens))):
            if last > first and not regex.fullmatch(_GAP, text.text[tokens[last - 1].end() : tokens[last].start()]):
                break
            written = [token[0] for token in tokens[first : last + 1]]
            span = text.span(tokens[first].start(), tokens[last].end())
            distance = OSA.distance(joined := "".join(written), whole, score_cutoff=slips)
            if distance > slips or regex.sub(r"\D", "", joined) != regex.sub(r"\D", "", whole):
                continue
            strange = [word for word in written if word not in parts and not is_word(word)]
            # "Hub Spot" is HubSpot, but "one note" is not OneNote, and "nation" is never Notion.
            if (strange and len(written) <= len(parts)) or (not distance and text.original[span.start].isupper()):
                yield span
                break


def _homophones(text: Folded, name: str) -> Iterator[Span]:
    """A Chinese slip sounds the same. Any other change of a character, as in two banks' names, is another name."""
    near = "|".join(f"{name[:at]}\\p{{Han}}{name[at + 1 :]}" for at in range(len(name)))
    for match in regex.finditer(near, text.text, overlapped=True):
        if any(ours != theirs and _sounds(ours) & _sounds(theirs) for ours, theirs in zip(name, match[0], strict=True)):
            yield text.span(*match.span())


def _sounds(character: str) -> set[str]:
    from pypinyin import Style, pinyin

    return {*pinyin(character, Style.NORMAL, heteronym=True)[0]}


def is_word(word: str) -> bool:
    return word in _dictionary()


@cache
def _dictionary() -> "SpellChecker":
    from spellchecker import SpellChecker

    return SpellChecker(language="en")
