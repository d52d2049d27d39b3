"""The `deai_agent` plugin."""

from collections.abc import Sequence
from dataclasses import dataclass

from hubbub.contrib.geo import stock
from hubbub.contrib.geo.inputs import Body, Names
from hubbub.contrib.geo.particulars import invented, lost
from hubbub.contrib.geo.stock import Finding
from hubbub.contrib.geo.text import LanguageChoice, coverage, language_of, paragraphs, terms
from hubbub.contrib.geo.writer import Writer, Writing
from hubbub.kernel import Instance, Manifest, action, hookimpl
from hubbub.schemas import Action, Actions, Inference, Task

MIN_OVERLAP = 0.4  # of a paragraph's other terms that its rewrite must keep, and the reverse


@dataclass(frozen=True)
class Refusal:
    """A rewrite that was not taken."""

    text: str
    lost: list[str]
    invented: list[str]


@dataclass(frozen=True)
class Humanized:
    text: str
    found: list[Finding]
    remaining: list[Finding]
    kept: bool
    """Every name, number and link is still there."""
    refused: list[Refusal]


@dataclass(frozen=True)
class Humanizer(Actions):
    config: Writing
    instance: Instance
    inference: Inference

    def actions(self) -> Sequence[Action]:
        return [action(self.humanize)]

    async def humanize(self, task: Task, text: Body, keep: Names = (), language: LanguageChoice = "auto") -> Humanized:
        """Find stock machine phrasing and rewrite it, keeping every name, number and link.

        Args:
            text: Markdown. Paragraphs with no stock phrase stay as they are.
            keep: More names and words that must stay.
        """
        writer = Writer(self.config, self.instance, self.inference, task, language_of(text, language))
        parts, refused, end = list[str](), list[Refusal](), 0
        for span in paragraphs(text):
            parts += [text[end : span.start], await self._paragraph(writer, text[slice(*span)], keep, refused)]
            end = span.end
        result = "".join([*parts, text[end:]])
        return Humanized(result, stock.find(text), stock.find(result), not lost(text, result, keep), refused)

    async def _paragraph(self, writer: Writer, before: str, keep: Names, refused: list[Refusal]) -> str:
        """The model's rewrite if it is faithful and better, and else plain replacements alone."""
        if not (found := stock.find(before)):
            return before
        phrases = "\n".join(each.text for each in found)
        data, substance = {"paragraph": before, "stock phrases": phrases}, terms(before) - terms(phrases)
        for _ in range(self.config.revisions + 1):
            after = stock.replaced(await writer.write("humanize", data))
            refusal = Refusal(after, lost(before, after, keep), invented(after, before))
            alike = coverage(substance, terms(after)), coverage(terms(after), terms(before))
            same_kind = before.startswith("#") == after.startswith("#")
            faithful = same_kind and (not substance or min(alike) >= MIN_OVERLAP)
            if faithful and not (refusal.lost or refusal.invented) and len(stock.find(after)) < len(found):
                return after
            refused.append(refusal)
            data |= {"must stay": "\n".join(refusal.lost), "must not appear": "\n".join(refusal.invented)}
        return before if lost(before, plain := stock.replaced(before), keep) else plain


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Writing)


@hookimpl
def services() -> list[object]:
    return [Humanizer]
