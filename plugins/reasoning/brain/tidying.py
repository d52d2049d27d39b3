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
_FURTHER_STAMP = re.compile(r"\n[(\[]\d\d:\d\d")
_FURTHER_LABEL = re.compile(r"(?:\n|[,;，；] ?)\**[^\W\d][\w ]{0,20}\**(?:：|:\** )")
_QUESTION = re.compile(r"[?？]\Z")
_UNMARKED_QUESTION = re.compile(r"\A(?:wh(?:at|o|en|ere|y|ich)|how)\b|[吗呢几哪谁啥]|什么|怎么|多少", re.IGNORECASE)
_ECHO_END = re.compile(r"[?？\n]|\Z")
_ASKS_RECORD = re.compile(  # then a line of the record is the answer
    r"\b(?:when|time|I (?:\w+ )?(?:say|said|ask|write|wrote))\b|几点|时候|时间|何时|我.{0,6}[说问]", re.IGNORECASE
)
_ASSENT = r"(?:sure|ok(?:ay)?|alright|of course|got it|no problem|好的?|收到|没问题)"
_PREAMBLE = re.compile(
    rf"\A\W*+(?:(?:{_ASSENT}|first|now|please|请)\W*+){{0,3}}(?:(?:let me|let['’]s|one (?:moment|second|sec)|just a"
    r"|i(?:['’]ll| will|['’]m going to| need to| should| can check)|hold on|hang on|on it"
    r"|(?:i['’]m )?(?:checking|looking (?:up|into|for|it|that)|searching|working on))\b"
    r"|我(?:这就|现在)?[来先查看找搜算帮去]|让我|稍等|我?正在|我?马上)(?!.*[:：] ?\w)"
    rf"|[:：…]\Z|\.\.\.\Z|\A\W*+{_ASSENT}\W*\Z",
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
        self._label = re.compile(
            rf"\A(?:(?P<copied>\[(?:{names})(?!\w)[^]\n]{{0,40}}])|\**(?:{names})\**) ?[:：](?:\*+(?!\w))?\s*",
            re.IGNORECASE,
        )

    def tidy(self, text: str) -> str:
        """Empty if nothing of the model's own is left. Code stays as it is."""
        if "context" in text:
            text = self._unfenced(text)
        for marked, plain in self.namesakes.items():
            text = text.replace(marked, plain)
        text = text.strip()
        text = self._unlabelled(text if _FURTHER_STAMP.search(text) else _STAMP.sub("", text))
        if not _ASKS_RECORD.search(self.question):
            text = _RECORD_LINE.sub("", _OWN_LINE.sub(r"\1", text))
        return self._without_echo(text).strip()

    def draft(self, text: str) -> str:
        """Empty while it may yet prove to be the question again, or the word for silence."""
        start = text.strip().casefold()
        echoing = bool(_QUESTION.search(self.question.strip())) and self.question.casefold().startswith(start)
        return "" if echoing or "[silence]".startswith(start) else self.tidy(text)

    def _unlabelled(self, text: str) -> str:
        """The first name of a score or a dialogue stays."""
        label = self._label.match(text)
        if not label or (not label["copied"] and _FURTHER_LABEL.search(text)):
            return text
        return text[label.end() :]

    def _without_echo(self, text: str) -> str:
        question = self.question.strip()
        rest = text[len(question) :]
        if text[: len(question)].casefold() != question.casefold():
            return text
        if _QUESTION.search(question) or (_UNMARKED_QUESTION.search(question) and _ECHO_END.match(rest)):
            return self._unlabelled(rest.lstrip("?？").lstrip())
        return text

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
