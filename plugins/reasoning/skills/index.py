"""Skills in few words: the prompt's index, and a search by keywords."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Protocol, TypeVar

from hubbub.plugins.reasoning.skills.header import MAX_NAME
from hubbub.plugins.reasoning.skills.text import one_line

_WIDTHS = (1024, 400, 200, 100, 50, 0)
_WORD = re.compile(r"([\u3040-\u9fff\uac00-\ud7af]+)|[^\W_\u3040-\u9fff\uac00-\ud7af]+")
_COMMON_STEMS = (
    "the and for with what when who how thi that use you your are can ask som someon someth about from doe hav has was"
    " want 什么 怎么 使用 有人 一下 我们 多少"
)
_COMMON = frozenset(_COMMON_STEMS.split())
_ENDING = re.compile(r"(?<=\w{3})(ing|ed|es|e|s)$")


class Described(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def description(self) -> str: ...


D = TypeVar("D", bound=Described)


def listing(skills: Sequence[Described], room: int) -> str:
    """A line each. To fit, descriptions shrink, then go, and then the last names do."""
    for width in _WIDTHS:
        lines, used = list[str](), 0
        for skill in skills:
            line = one_line(skill.name, MAX_NAME) + (f": {one_line(skill.description, width)}" if width else "")
            if (used := used + len(line) + 1) > room:
                break
            lines.append(line)
        else:
            return "\n".join(lines)
    return "\n".join([*lines, f"(and {len(skills) - len(lines)} more: find them with list_skills and a query)"])


def matching(skills: Sequence[D], query: str) -> list[D]:
    """Best first: a rare word counts for more, and so does one in the name. With no words, all."""
    if not (wanted := _terms(query)):
        return list(skills)
    hits = [(wanted & _terms(skill.name), wanted & _terms(skill.description)) for skill in skills]
    spread = Counter(term for named, described in hits for term in named | described)
    weight = {term: math.log(1 + len(skills) / count) for term, count in spread.items()}
    scores = [sum(weight[term] for term in (*named, *named, *described)) for named, described in hits]
    return [skill for score, skill in sorted(zip(scores, skills, strict=True), key=lambda pair: -pair[0]) if score]


def surely_meant(skills: Sequence[D], text: str) -> D | None:
    """The best match, if it shares two telling words with the text: long ones, or pairs of characters."""
    telling = {term for term in _terms(text) if len(term) >= (3 if term.isascii() else 2) and term not in _COMMON}
    for skill in matching(skills, " ".join(telling))[:1] if telling else ():
        if len(telling & _terms(f"{skill.name} {skill.description}")) >= 2:
            return skill
    return None


def _terms(text: str) -> set[str]:
    """Stems, and of Chinese, Japanese and Korean each character and pair."""
    terms: set[str] = set()
    for word in _WORD.finditer(text[:2000].casefold()):
        if run := word[1]:
            terms.update(run, (run[start : start + 2] for start in range(len(run) - 1)))
        else:
            terms.add(_ENDING.sub("", word[0]))
    return terms
