"""Names and cues in a text, in scripts with spaces and without."""

import re
import unicodedata
from collections.abc import Iterable

SAMPLE = 400
"""How much of a text the scorer reads."""

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, Lao, kana, Han; Hangul joins its particles
_LETTER = re.compile(rf"[^\W{_UNSPACED}]")
_WORD = re.compile(rf"[^\W{_UNSPACED}]+|[{_UNSPACED}]")
_SPACED_WORD = re.compile(rf"[^\W{_UNSPACED}]+")
_TERM = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|([^\W{_UNSPACED}]{{4,}})")
_LINK = re.compile(r"https?://[!-~]+")
_OPENING = re.compile(r"\s*(@?)([^\s:,;@>、]{1,32})(\s*[:,;>、])?")

QUESTION = re.compile(r"\?|[吗呢么嘛]\W*$|什么|怎么|怎样|为啥|如何|多少|哪|([是能会要有行对好])[不没]\1")
YOU = re.compile(r"\b(?:you|your|yours|u|ur)\b|[你您]")
ME = re.compile(r"\b(?:i|im|me|my)\b|我")
EVERYONE = re.compile(
    r"\b(?:any|some|every) ?(?:one|body|1)\b|\b(?:guys|folks|y'?all)\b|^\W*(?:hi|hello|hey)\b|大家|各位|有人|有谁|你们"
)
RESPONSE = re.compile(
    r"^\W*(?:y(?:es|eah?|ep|up|a)|no(?:pe)?|ok(?:ay)?|k|o+h+|a+h+|hm+|right|sure|cool|well|but|so|then|why|lol|haha)\b"
    r"|^\W*(?:[好对嗯哦噢那但行哈]|是的|不[是对行]|没有|可是|所以|然后|为什么|明白|原来)"
)
THANKS = re.compile(r"\b(?:thanks?|thx|ty|cheers)\b|谢")


def fold(text: str) -> str:
    """The form in which texts and names are compared: no case, no full-width forms, no links."""
    folded = text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()
    return _LINK.sub("://", folded) if "://" in folded else folded


def find_name(text: str, name: str) -> int:
    """Where a name first stands as a whole word in a folded text, or -1. Chinese needs no gap around a name."""
    start = text.find(name) if name else -1
    while start >= 0:
        end = start + len(name)
        before, after = text[start - 1 : start], text[end : end + 1]
        if len(name) == 1 and before != "@":  # one character is part of too many words
            joined = before.isalnum() or after.isalnum()
        else:
            joined = any(_LETTER.match(a) and _LETTER.match(b) for a, b in ((before, name[0]), (after, name[-1])))
        if not joined:
            return start
        start = text.find(name, start + 1)
    return -1


def hails(text: str, name: str) -> bool:
    """Whether a folded text opens with a name, or has it after an `@`."""
    start = find_name(text, name)
    return start >= 0 and (not _WORD.search(text, 0, start) or find_name(text, f"@{name}") >= 0)


def opening(text: str) -> tuple[str, bool]:
    """A text's first word, and whether it is set off as a name would be."""
    found = _OPENING.match(text)
    return (found[2], bool(found[1] or found[3])) if found else ("", False)


def edges(text: str) -> list[str]:
    """The first word and the last, where a name would stand."""
    found = _SPACED_WORD.findall(text)
    return found[:1] + found[-1:]


def misspelt(word: str, names: Iterable[str]) -> str | None:
    """The name that a word is a slip of the pen for."""
    if len(word) < 4:
        return None
    from rapidfuzz import fuzz, process

    found = process.extractOne(word, list(names), scorer=fuzz.ratio, score_cutoff=85)
    return found[0] if found else None


def nearly_hails(text: str, names: Iterable[str]) -> bool:
    """Whether a folded text opens with a misspelt name, set off as a name would be."""
    word, set_off = opening(text)
    return set_off and misspelt(word, names) is not None


def likeness(text: str, others: Iterable[str]) -> float:
    """How close a text is to the nearest of some others, from 0 to 1."""
    from rapidfuzz import fuzz

    return max((fuzz.ratio(text, other) for other in others), default=0) / 100


def length(text: str) -> int:
    """In words. Two Chinese characters make one."""
    words = _WORD.findall(text)
    return len(words) if text.isascii() else len(words) - sum(not _LETTER.match(word) for word in words) // 2


def terms(text: str) -> frozenset[str]:
    """What a text is about: its longer words, and its pairs of Chinese characters."""
    return frozenset(pair or word for pair, word in _TERM.findall(text))
