"""Our own words to a chat, in each language that we speak."""

import re
from typing import Literal

from hubbub.schemas.events import Value

Language = Literal["en", "zh"]

_HAN = re.compile(r"[\u3400-\u9fff]")
_KANA = re.compile(r"[\u3040-\u30ff]")
_WORD = re.compile(r"[^\W\d_\u3400-\u9fff]{2,}")
_SAMPLE = 500


class Phrase(Value, frozen=True):
    en: str
    zh: str = ""

    def format(self, **values: object) -> "Phrase":
        return Phrase(self.en.format(**values), self.zh.format(**values))

    def to(self, language: Language) -> str:
        return self.zh if language == "zh" and self.zh else self.en


def language_of(text: str) -> Language | None:
    """None if there is too little to tell, as in "ok", which people say in every language."""
    sample = text[:_SAMPLE]
    han, words = len(_HAN.findall(sample)), len(_WORD.findall(sample))
    if han and han >= words and not _KANA.search(sample):
        return "zh"
    return "en" if words > 1 else None
