"""Taking out of a reply what a model copied from its prompt, and telling an answer from a preamble."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hubbub.schemas import Phrase

CUT_OFF = Phrase("… (cut off)", "……（未完，被截断了）")
MAX_PREAMBLE = 200

_CODE = re.compile(r"(```.*?(?:```|\Z)|`[^`\n]+`)", re.DOTALL)
_COPIED_BLOCK = re.compile(r'<context source="[^"\n]{1,80}">(?:(?!<context\b).)*?</context>', re.DOTALL)
_TAG = re.compile(r'</context>|<context(?: source="[^"\n]{0,80}")?>|<context source=[^>\n]{0,90}\Z')
_WHEN = r"(?:At |On [^()\n]{9,40} \([^()\n]{3,20}\) at |[^（\n]{9,20}（[^（）\n]{2,9}）)?\d\d:\d\d"
_STAMP = re.compile(rf"\A(?:\({_WHEN}\)|\[\d\d:\d\d]) *")
_OWN_LINE = re.compile(rf'\A(?:{_WHEN}(?:, |，))(?:you said |你说：)"(.*)"\Z', re.DOTALL)
_RECORD_LINE = re.compile(r'\A(?:At \d\d:\d\d, (?=[^"\n]{1,50} said ")|\d\d:\d\d，(?=[^"\n]{1,50}说：))')
_QUESTION = re.compile(r"[?？]\Z")
_PREAMBLE = re.compile(
    r"\b(?:let me|let's|i(?:'ll| will|'m going to| need to| should| can check)|one (?:moment|second|sec)|just a|hold on"
    r"|hang on|checking|looking|searching|working on|on it)\b|我来|我先|我[查看找搜算帮去]|让我|稍等|正在|马上|[:：…]\Z|\.\.\.\Z"
    r"|\A\W*(?:sure|ok(?:ay)?|alright|of course|got it|好的?|收到|没问题)\W*\Z",
    re.IGNORECASE,
)
_SENTENCE = re.compile(r"(?:[^.!?。！？\n]|[.!?](?=\w))+[.!?。！？]*\s*|[.!?。！？\n]+\s*")


@dataclass
class Tidier:
    names: Sequence[str]
    """The agent's own, and those of the people whom it answers."""
    question: str
    namesakes: Mapping[str, str]
    """Their plain names, by the marked ones that only the prompt knows."""

    def __post_init__(self) -> None:
        names = "|".join(map(re.escape, filter(None, [*self.names, "assistant"])))
        self._label = re.compile(rf"\A(?:\[(?:{names})[^]\n]{{0,40}}]|\**(?:{names})\**) ?[:：]\**\s*", re.IGNORECASE)

    def tidy(self, text: str) -> str:
        """Empty if nothing of the model's own is left. Code stays as it is."""
        if "context" in text:
            text = self._unfenced(text)
        for marked, plain in self.namesakes.items():
            text = text.replace(marked, plain)
        text = self._label.sub("", _STAMP.sub("", text.strip()), count=1)
        text, question = _RECORD_LINE.sub("", _OWN_LINE.sub(r"\1", text)), self.question.strip()
        if _QUESTION.search(question) and text[: len(question)].casefold() == question.casefold():
            text = self._label.sub("", text[len(question) :].lstrip(), count=1)
        return text.strip()

    def draft(self, text: str) -> str:
        """Empty while it may yet prove to be the question again, or the word for silence."""
        start = text.strip().casefold()
        echoing = bool(_QUESTION.search(self.question.strip())) and self.question.casefold().startswith(start)
        return "" if echoing or "[silence]".startswith(start) else self.tidy(text)

    def _unfenced(self, text: str) -> str:
        """A copied block goes whole, unless it is all that there is. Whoever asks about the tag gets to see it."""
        if "context>" in self.question or "&lt;context" in self.question:
            return text
        parts = _CODE.split(text)
        for pattern in (_COPIED_BLOCK, _TAG):
            left = [part if index % 2 else _TAG.sub("", pattern.sub("", part)) for index, part in enumerate(parts)]
            if "".join(left).strip():
                break
        return "".join(left)


def sentences(text: str) -> list[str]:
    """They join to the text again."""
    return _SENTENCE.findall(text)


def is_preamble(text: str) -> bool:
    """Whether words beside a tool call only say that work is about to start."""
    return len(text) <= MAX_PREAMBLE and all(_PREAMBLE.search(each.strip()) for each in sentences(text) if each.strip())


def marked_as_cut(text: str, mark: str) -> str:
    return f"{text}\n```\n{mark}" if text.count("```") % 2 else f"{text}{mark}"
