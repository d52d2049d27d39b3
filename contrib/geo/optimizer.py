"""The `geo_optimizer` plugin. It adds to a text, and only what the text bears out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hubbub.contrib.geo import structure
from hubbub.contrib.geo.inputs import Body, Names
from hubbub.contrib.geo.particulars import invented, numbers
from hubbub.contrib.geo.rules import title_of
from hubbub.contrib.geo.structure import GOOD_FAQ, Keyword, Pair
from hubbub.contrib.geo.text import LanguageChoice, coverage, language_of, sentences, terms
from hubbub.contrib.geo.writer import Writer, Writing
from hubbub.kernel import Instance, Manifest, action, hookimpl
from hubbub.schemas import Action, Actions, Inference, Task

MIN_SUPPORT = 0.6  # of a new answer's terms that the text must have
DIRECT_ENOUGH = 0.9
MAX_FAQ = 5


@dataclass(frozen=True)
class Dropped:
    text: str
    reason: str


@dataclass(frozen=True)
class Optimized:
    text: str
    keywords: list[Keyword]
    faq: list[Pair]
    json_ld: dict[str, Any]
    script: str
    """`json_ld` as a tag for a page."""
    scores_before: dict[str, int]
    scores_after: dict[str, int]
    dropped: list[Dropped]
    """What the model wrote, and the text does not bear out."""


@dataclass
class _Judge:
    source: str
    dropped: list[Dropped] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._terms = terms(self.source)

    def accepts(self, answer: str, question: str = "") -> bool:
        whole, own = f"{question}\n{answer}".strip(), terms(answer)
        if new := invented(whole, self.source):
            reason = f"the text has no {', '.join(new)}"
        elif coverage(own, self._terms) < MIN_SUPPORT:
            reason = "the text does not say so"
        elif moved := [
            number for number in sorted(numbers(answer)) if not self._said_of(number, own | terms(question))
        ]:
            reason = f"the text says {', '.join(moved)} of something else"
        else:
            return True
        self.dropped.append(Dropped(whole, reason))
        return False

    def _said_of(self, number: str, subject: set[str]) -> bool:
        said = (self.source[slice(*span)] for span in sentences(self.source))
        return any(number in numbers(each) and (terms(each) - terms(number)) & subject for each in said)


@dataclass(frozen=True)
class Optimizer(Actions):
    config: Writing
    instance: Instance
    inference: Inference

    def actions(self) -> Sequence[Action]:
        return [action(self.optimize)]

    async def optimize(
        self,
        task: Task,
        text: Body,
        keywords: Names = (),
        brand: str = "",
        title: str = "",
        language: LanguageChoice = "auto",
    ) -> Optimized:
        """Put the answer first, add an FAQ and JSON-LD, and score the text before and after.

        Args:
            text: Markdown. Its own words stay as they are.
            keywords: The first is the primary one.
            title: In place of its opening heading.
        """
        writer = Writer(self.config, self.instance, self.inference, task, language_of(text, language))
        title, body = " ".join(title.split()) or title_of(text), structure.body_of(text)
        query = " ".join([title, *keywords[:1]])
        judge = _Judge("\n".join([title, text, brand, *keywords]))
        data = {"text": body[: 2 * writer.room], "title": title, "brand": brand, "keywords": "\n".join(keywords)}

        lead = await self._lead(writer, data, judge, text, query)
        faq = await self._faq(writer, data, judge, structure.questions_in(text))
        added = [f"### {pair.question}\n\n{pair.answer}" for pair in faq]
        parts = [title and f"# {title}", lead, body, writer.render("faq_heading") if faq else "", *added]
        result = "\n\n".join(filter(None, parts)) + "\n"
        marked = structure.json_ld(result, title, brand, keywords)
        return Optimized(
            text=result,
            keywords=structure.strategy(result, keywords),
            faq=structure.questions_in(result),
            json_ld=marked,
            script=structure.script_tag(marked),
            scores_before=structure.scores(text, query, keywords, marked_up=False),
            scores_after=structure.scores(result, query, keywords, marked_up=True),
            dropped=judge.dropped,
        )

    async def _lead(self, writer: Writer, data: dict[str, str], judge: _Judge, text: str, query: str) -> str:
        """A new opening: the model's, or else the text's own best sentence. Empty if it has as good a one."""
        if (now := structure.directness(structure.lead_of(text), query, text)) >= DIRECT_ENOUGH:
            return ""
        for _ in range(self.config.revisions + 1):
            lead = structure.lead_of(await writer.write("lead", data, longest=structure.LEAD_LENGTH[writer.language]))
            if lead and judge.accepts(lead) and structure.directness(lead, query, text) > now:
                return lead
        lead = structure.best_sentence(structure.body_of(text), query)
        return lead if structure.directness(lead, query, text) > now else ""

    async def _faq(self, writer: Writer, data: dict[str, str], judge: _Judge, present: Sequence[Pair]) -> list[Pair]:
        pairs = [*present]
        for _ in range(self.config.revisions + 1):
            if len(pairs) >= GOOD_FAQ:
                break
            asked = {"answered already": "\n".join(pair.question for pair in pairs)}
            for pair in structure.pairs_in(await writer.write("faq", data | asked, count=MAX_FAQ - len(pairs))):
                question = pair.question.rstrip("?？.。") + ("？" if writer.language == "zh" else "?")
                new = all(terms(question) != terms(other.question) for other in pairs)
                if new and len(pairs) < MAX_FAQ and judge.accepts(pair.answer, question):
                    pairs.append(Pair(question, pair.answer))
        return pairs[len(present) :]


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Writing)


@hookimpl
def services() -> list[object]:
    return [Optimizer]
