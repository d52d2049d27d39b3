"""A short reply as the few messages in which a person would type it."""

import re
from itertools import pairwise

from hubbub.plugins.conversation.send_queue.markup import CHINESE_STOP, masked

LONGEST = 600

_STRUCTURE = re.compile(r"^(?:[ \t]*+(?:```|~~~|[-*+>] |\d++[.)、]|[#|]|\[[^\]\n]++\]:)|    |\t)", re.MULTILINE)
_ENGLISH_STOP = (
    r"(?:(?<!\b[A-Za-z])(?<!\b(?:Dr|Mr|Ms|St|vs))(?<!\bMrs)(?<!\bProf)\.|[!?])[\"”’)]? (?=[A-Z\"“\u3400-\u9fff])"
)
_STOP = re.compile(rf"\n++|{CHINESE_STOP}|{_ENGLISH_STOP}")
_ASIDE = re.compile(r"“[^“”]*+”|「[^「」]*+」|（[^（）]*+）|\([^()]*+\)|\"[^\"]*+\"|\*[^*\n]++\*")


def messages_of(text: str, most: int) -> list[str]:
    """Cut at sentence ends and line breaks. Code, lists, tables and long texts stay whole."""
    if len(text) > LONGEST or _STRUCTURE.search(text):
        return [text]
    mask = _ASIDE.sub(lambda aside: "x" * len(aside[0]), masked(text, LONGEST))
    cuts = [0]
    for stop in _STOP.finditer(mask):
        if _has_words(text[cuts[-1] : stop.end()]) and _has_words(text[stop.end() :]):
            cuts.append(stop.end())
    cuts.append(len(text))
    while len(cuts) - 1 > most:  # join the two neighbours that are shortest together
        del cuts[min(range(1, len(cuts) - 1), key=lambda at: cuts[at + 1] - cuts[at - 1])]
    return [text[start:end].strip() for start, end in pairwise(cuts)]


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))
