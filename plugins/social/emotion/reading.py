"""Reading a text by the lexicon: its cues, as negation, emphasis, contrast and questions leave them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hubbub.plugins.social.emotion.labels import PLACES, VAGUE, Point, total
from hubbub.plugins.social.emotion.lexicon import HAN, Entry, lexicon

MAX_CHARACTERS = 2000
NEGATION_REACH, EMPHASIS_REACH = 4, 2  # in terms
EMPHASIS = {"intensifier": 1.4, "softener": 0.65, "afterword": 1.5}
BEFORE_CONTRAST, AFTER_CONTRAST = 0.4, 1.2
NEGATED_PLEASANT, NEGATED_UNPLEASANT = 0.8, 0.4
ASKED = 0.2
"""What is left of a mere judgement in a question, as in "which is better?"."""

_NOT_PROSE = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]+`|https?://[!-~]+"  # marked code, and links
    r"|(?<![\w.])[a-z_][\w.]*\((?:[\w\"'*][^()\n]*)?\)"  # a call
    r"|(?<!\w)[a-z]{2,}(?:_[a-z0-9]+)+",  # an identifier
    re.DOTALL | re.ASCII | re.IGNORECASE,
)
_CODE_LINE = re.compile(
    r"^(?:[ \t]*(?:def|import|const|#include|\$) .*|.*(?: [=!]==? | => ).*|.*(?:\);|[{}]) *)$", re.M
)
_CLAUSE_ENDS, _SENTENCE_ENDS = frozenset(",;:、~"), frozenset(".!?。\n")
_OPENS_QUESTION = re.compile(r"(?:how (?:do|to|can|does)|what (?:is|are|does)|whats|which|where|is there|can you)\b")
_HAN, _LATIN, _LETTER = re.compile(f"[{HAN}]"), re.compile("[a-z]"), re.compile(r"[^\W\d_]")
_SHOUTED = re.compile(r"\b[A-Z]{3,}\b")
HAN_LETTERS = 3  # a Chinese character says about as much as three letters


@dataclass
class Cue:
    label: str
    weight: float
    source: str


@dataclass(frozen=True)
class Reading:
    prose: str
    """The text without code and links, and cut to length."""
    cues: Sequence[Cue]
    words: Sequence[str]
    """Its terms. A negated one starts with `¬`."""
    english: float
    """The share of its letters that are Latin."""
    loudness: float
    """From exclamation marks and capitals, 0 to 1."""
    asks: bool

    @property
    def weights(self) -> dict[str, float]:
        weights = defaultdict[str, float](float)
        for cue in self.cues:
            weights[cue.label] += cue.weight
        return weights

    @property
    def worded(self) -> bool:
        return any(word[-1].isalpha() for word in self.words)

    @property
    def point(self) -> Point:
        """By the lexicon alone."""
        summed = total((label, weight * (1 + self.loudness / 3)) for label, weight in self.weights.items())
        return summed._replace(arousal=summed.arousal + self.loudness / 2).squashed()


def shortened(text: str) -> str:
    """Its start and its end: people say how they feel before or after what they paste."""
    half = MAX_CHARACTERS // 2
    return text if len(text) <= MAX_CHARACTERS else f"{text[: half - 1]}\n{text[-half:]}"


def read(text: str) -> Reading:
    prose = _CODE_LINE.sub("", _NOT_PROSE.sub(" ", shortened(text))).strip()
    tokens = lexicon().tokens(prose)[: 2 * MAX_CHARACTERS]
    sentences = [_Sentence(terms) for terms in _sentences(lexicon().terms(tokens))]
    folded = "".join(tokens)
    letters = len(_LETTER.findall(folded)) + (HAN_LETTERS - 1) * len(_HAN.findall(folded))
    shouted = len(_SHOUTED.findall(prose))
    return Reading(
        prose=prose,
        cues=[cue for sentence in sentences for cue in sentence.cues],
        words=[word for sentence in sentences for word in sentence.words],
        english=len(_LATIN.findall(folded)) / max(letters, 1),
        loudness=min(0.4 * tokens.count("!") + (shouted / len(tokens) if shouted > 1 else 0), 1),
        asks=bool(sentences) and all(sentence.asks for sentence in sentences),
    )


def _sentences(terms: Sequence[tuple[str, Entry | None]]) -> Iterator[Sequence[tuple[str, Entry | None]]]:
    start = 0
    for end, (term, _) in enumerate(terms, 1):
        if end == len(terms) or (term in _SENTENCE_ENDS and terms[end][0] not in _SENTENCE_ENDS):
            yield terms[start:end]
            start = end


class _Sentence:
    def __init__(self, terms: Sequence[tuple[str, Entry | None]]) -> None:
        self.cues: list[Cue] = []
        self.words: list[str] = []
        self._weight, self._emphasis = 1.0, 1.0
        self._negated_until = self._emphasised_until = self._last_cue = -2
        for at, (term, entry) in enumerate(terms):
            self.words.append(f"¬{term}" if at <= self._negated_until and term[-1].isalpha() else term)
            if term in _CLAUSE_ENDS:
                self._negated_until = self._emphasised_until = at
            elif entry and entry.strength:
                self._feel(at, entry)
            elif entry:
                self._apply(at, entry.meaning)
        self.asks = bool({"?", "吗"} & {*self.words[-2:]} or _OPENS_QUESTION.match(" ".join(self.words[:2])))
        for cue in self.cues if self.asks else ():
            cue.weight *= ASKED if cue.label in VAGUE and cue.source != "sign" else 1

    def _feel(self, at: int, entry: Entry) -> None:
        cue, emphasis = Cue(entry.meaning, entry.strength * self._weight, entry.source), self._emphasis
        if at <= self._negated_until and entry.source != "sign":
            _negate(cue)
            if entry.source == "word":  # it is used up: "no fun just sad"
                self._negated_until = at
        if at <= self._emphasised_until:
            cue.weight *= emphasis
        self.cues.append(cue)
        self._last_cue = at

    def _apply(self, at: int, role: str) -> None:
        follows_cue = at == self._last_cue + 1
        match role:
            case "afterword" if follows_cue:
                self.cues[-1].weight *= EMPHASIS[role]
            case "denial" if follows_cue:
                _negate(self.cues[-1])
            case "negator" | "denial":
                self._negated_until = at if at <= self._negated_until else at + NEGATION_REACH
            case "intensifier" | "softener":  # "not very" is weaker than "not"
                self._emphasis = EMPHASIS["softener" if at <= self._negated_until else role]
                self._emphasised_until = at + EMPHASIS_REACH
            case "contrast":
                for cue in self.cues:
                    cue.weight *= BEFORE_CONTRAST
                self._weight, self._negated_until = AFTER_CONTRAST, at


def _negate(cue: Cue) -> None:
    """Not to be happy is to be sad, but not to be sad is only a little pleasant."""
    if cue.label == "surprise":
        cue.weight = 0
    elif PLACES[cue.label].valence < 0:
        cue.label, cue.weight = "positive", cue.weight * NEGATED_UNPLEASANT
    else:
        cue.label, cue.weight = "sadness" if cue.label == "joy" else "negative", cue.weight * NEGATED_PLEASANT
