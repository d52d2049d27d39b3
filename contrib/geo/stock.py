"""Stock machine phrasing: where it is, and what can be done about it with no model."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import regex

from hubbub.contrib.geo.text import prose

_QUOTED = regex.compile(
    r'"[^"\n]{1,400}"|“[^”\n]{1,400}”|「[^」\n]{1,400}」|《[^》\n]{1,60}》|^[ \t]*>.*', regex.MULTILINE
)


@dataclass(frozen=True)
class Finding:
    text: str
    start: int
    end: int
    plainly: str | None
    """What can stand in its place as it is. None: the sentence needs rewriting."""


@cache
def _patterns() -> list[tuple[regex.Pattern[str], str | None]]:
    tables = tomllib.loads(files("hubbub.contrib.geo").joinpath("stock.toml").read_text("utf-8"))
    return [
        (regex.compile(shape.format(pattern.replace("'", "['’]")), regex.IGNORECASE | regex.MULTILINE), plainly)
        for language, shape in (("en", r"\b(?:{})(?:(?<!\w)|\b)"), ("zh", "{}"))
        for pattern, plainly in [
            *tables[language]["replace"].items(),
            *dict.fromkeys(tables[language]["rewrite"]).items(),
        ]
    ]


def find(text: str) -> list[Finding]:
    """Code, addresses and quotations are left alone."""
    open_text = _QUOTED.sub(lambda match: "\0" * len(match[0]), prose(text))
    found = [
        Finding(text[slice(*match.span())], *match.span(), plainly)
        for pattern, plainly in _patterns()
        for match in pattern.finditer(open_text)
    ]
    kept: list[Finding] = []
    for each in sorted(found, key=lambda each: (each.start, -each.end)):
        if not kept or each.start >= kept[-1].end:
            kept.append(each)
    return kept


def replaced(text: str) -> str:
    for each in reversed(find(text)):
        if each.plainly is None:
            continue
        head, rest = text[: each.start], each.plainly + text[each.end :]
        if each.text[0].isupper() and (word := regex.match(r"\p{Ll}+\b", rest)):
            rest = word[0].capitalize() + rest[word.end() :]
        if (article := regex.search(r"\b([Aa])n? $", head)) and rest[:1].isalpha():
            head = f"{head[: article.start()]}{article[1]}{'n' * bool(regex.match('(?i)[aeio]|un', rest))} "
        text = head + rest
    return text
