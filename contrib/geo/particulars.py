"""What a rewrite must neither lose nor make up: names, numbers, links, code and sources."""

import unicodedata
from collections.abc import Sequence

import regex

from hubbub.contrib.geo.names import is_word, occurrences
from hubbub.contrib.geo.text import CODE, LETTER, URL, Folded, fold, language_of, prose, terms

_LINK = regex.compile(rf"{URL}|(?<=\]\()[^\s()]+(?=\))|\b[\w.+-]{{1,64}}@[\w-]+(?:\.[\w-]+)+", regex.ASCII)
_SCALE = r"\s?(?:%|percent\b|per cent\b|thousand\b|million\b|billion\b|trillion\b|[十百千万亿]+)"
_NUMBER = regex.compile(
    rf"(?:[$€£¥]|(?<![\w)\n-]|^)-)?\d+(?:[.,]\d+)*(?:{_SCALE})?"
    r"|\b(?:two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
    r"|half|twice|double|triple|(?:dozen|hundred|thousand|million|billion)s?)\b"
    r"|百分之[零一二三四五六七八九十百点]+|[一二两三四五六七八九十数]+(?:[百千万亿]+|倍|成)|[二两三四五六七八九十]+(?=[年天个家名位款项])"
)
_LIST_MARK = regex.compile(r"^[ \t#>*]*\d{1,2}[.)、](?!\d)", regex.MULTILINE)
_WORD = regex.compile(rf"{LETTER}+")
_OPENING = regex.compile(r"(?:^|[.!?:|\n])[\s#>*_\-\d.)\"“'‘(\[]*$")
_SUBJECT = regex.compile(r"\b\p{Lu}\p{Ll}+(?=['’]s\b| (?:is|was|has|can|will|offers|provides|lets|helps|makes)\b)")
"""Such as Slack or Apple, where a sentence's start hides that the word is a name."""
_NO_NAMES = {"He", "She", "Here", "Let", "One", "Each", "Everyone", "Everything", "Nothing", "Today", "Now"}
_CHINESE_NAME = regex.compile(
    r"(?<=《)[^》\n]{1,60}(?=》)|\p{Han}{2}(?:大学|研究院|研究所|集团|银行|日报|教授|博士|先生|女士)|\p{Han}{1,6}(?:·\p{Han}{2})"
)
_SOURCE = regex.compile(
    r"\baccording to\b|\b(?:stud(?:y|ies)|surveys?|research(?:ers)?|reports?|experts?|analysts?|data)"
    r"(?: \w+){0,2} (?:shows?|found|finds?|says?|suggests?|agree|confirms?|by|from)\b"
    r"|据\p{Han}{0,12}?(?:报道|统计|调查|报告)|(?:研究|调查|数据|报告|统计|专家)(?:表明|显示|指出|发现|认为)"
)


def numbers(text: str) -> set[str]:
    plain = _LIST_MARK.sub("", fold(prose(text)))
    written = (regex.sub(r"\s|(?<=\d),(?=\d{3}\b)", "", found) for found in _NUMBER.findall(plain))
    return {number.replace("percent", "%") for number in written}


def _verbatim(text: str) -> set[str]:
    return {*_LINK.findall(text), *(match[0] for match in regex.finditer(CODE, text))}


def names(text: str) -> set[str]:
    """Words whose capitals no sentence's start or heading explains. In Chinese: titles, bodies and Latin words."""
    chinese = language_of(text) == "zh"
    text = unicodedata.normalize("NFKC", prose(text))
    found = {*_CHINESE_NAME.findall(text)}
    for line in text.splitlines():
        for match in _WORD.finditer(line):
            word = match[0]
            opens = line.lstrip().startswith("#") or _OPENING.search(line[max(match.start() - 12, 0) : match.start()])
            marked = not word[1:].islower() or not opens or not is_word(word.lower())
            if len(word) > 1 and word[0].isalpha() and (chinese or (not word.islower() and marked)):
                found.add(word)
    return found


def lost(before: str, after: str, keep: Sequence[str] = ()) -> list[str]:
    """What `before` has and `after` lacks. `keep` names more to look for."""
    old, new = Folded.of(prose(before)), Folded.of(prose(after))
    subjects = {word for word in _SUBJECT.findall(prose(before)) if terms(word) and word not in _NO_NAMES}
    named = names(before) | subjects | {name for name in keep if occurrences(old, name)}
    missing = {name for name in named if not occurrences(new, name)}
    return sorted(missing | (numbers(before) - numbers(after)) | (_verbatim(before) - _verbatim(after)))


def unsourced(text: str, sources: str) -> list[str]:
    """The figures, links and appeals to a source that `text` has and `sources` do not."""
    appeals = {*_SOURCE.findall(fold(text))} - {*_SOURCE.findall(fold(sources))}
    return sorted((numbers(text) - numbers(sources)) | ({*_LINK.findall(text)} - {*_LINK.findall(sources)}) | appeals)


def invented(text: str, sources: str) -> list[str]:
    """All that is `unsourced`, and new names too."""
    known = Folded.of(sources)
    return [*unsourced(text, sources), *sorted(name for name in names(text) if not occurrences(known, name))]
