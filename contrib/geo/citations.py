"""Whether an answer cites a brand, and a brand's share of many answers. No model is asked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from hubbub.contrib.geo.inputs import Name, Names
from hubbub.contrib.geo.names import mentions, occurrences
from hubbub.contrib.geo.text import Folded, Span, coverage, fold, sentences, terms, terms_in

FACT_COVERAGE = 0.65  # of a fact's terms, within one sentence
MAX_EVIDENCE = 1000

CitationType = Literal["direct_quote", "indirect_reference", "competitor_reference", "no_reference"]


@dataclass(frozen=True)
class Evidence:
    kind: Literal["brand", "fact", "competitor"]
    name: str
    """The brand, fact or competitor, as it was given."""
    text: str
    start: int
    end: int
    exact: bool


@dataclass(frozen=True)
class Citation:
    citation_type: CitationType
    evidence: list[Evidence]
    rank: int | None
    """The brand's place among itself and its rivals, by first mention."""
    competitors: list[str]


@dataclass(frozen=True)
class Answer:
    model: str
    question: str
    text: str = ""
    error: str = ""


@dataclass(frozen=True)
class Tally:
    answers: int
    share: float
    """Of the answers, those that cite the brand, directly or not."""
    share_of_voice: float
    """Of all namings of the brand and its rivals, each counted once an answer."""
    mean_rank: float | None
    types: dict[CitationType, int]
    competitors: dict[str, float]


@dataclass(frozen=True)
class Share(Tally):
    models: dict[str, Tally]
    unanswered: int
    text: str


def detect(text: str, brand: Name, aliases: Names = (), facts: Names = (), competitors: Names = ()) -> Citation:
    """Find whether, where and how a text cites a brand.

    Args:
        text: Such as a model's answer.
        brand: Its name.
        aliases: Its other names.
        facts: Statements that are true of it alone.
        competitors: Its rivals' names.
    """
    folded, own = Folded.of(text), [brand, *aliases]
    rivals = {name: [name] for name in competitors if fold(name) not in map(fold, own)}
    named = mentions(folded, {brand: own, **rivals})
    evidence = [
        Evidence(
            "brand" if each.owner == brand else "competitor",
            each.owner,
            text[slice(*each.span)],
            *each.span,
            each.exact,
        )
        for each in named
    ]
    evidence += _stated(folded, facts, own)
    order, kinds = [*dict.fromkeys(each.owner for each in named)], {each.kind for each in evidence}
    types: dict[str, CitationType] = {
        "brand": "direct_quote",
        "fact": "indirect_reference",
        "competitor": "competitor_reference",
    }
    return Citation(
        citation_type=next((types[kind] for kind in types if kind in kinds), "no_reference"),
        evidence=sorted(evidence, key=lambda each: each.start)[:MAX_EVIDENCE],
        rank=order.index(brand) + 1 if brand in order else None,
        competitors=[name for name in order if name != brand],
    )


def _stated(text: Folded, facts: Sequence[str], own: Sequence[str]) -> Iterator[Evidence]:
    """A fact may be reworded, but not its numbers. The brand's name in it need not appear."""
    parts = [(span, Folded.of(text.original[slice(*span)])) for span in (sentences(text.original) if facts else ())]
    found = [(span, part, [*terms_in(part.text)]) for span, part in parts]
    for fact in facts:
        spans, wanted = occurrences(text, fact), terms(fact) - terms(" ".join(own))
        exact, numbers = bool(spans), {term for term in wanted if term[0].isdigit()}
        for sentence, part, there in () if exact else found:
            shared = [(term, span) for term, span in there if term in wanted]
            if numbers <= (seen := {term for term, _ in shared}) and coverage(wanted, seen) >= FACT_COVERAGE:
                inner = part.span(shared[0][1].start, shared[-1][1].end)
                spans.append(Span(sentence.start + inner.start, sentence.start + inner.end))
        yield from (Evidence("fact", fact, text.original[slice(*span)], *span, exact) for span in spans)


def share(answers: list[Answer], brand: Name, aliases: Names = (), facts: Names = (), competitors: Names = ()) -> Share:
    """Report a brand's share of the citations in many answers, in all and for each model.

    Args:
        answers: As `ask` gives them. Those with an `error` are left out of the shares.
    """
    by_model = defaultdict[str, list[Citation]](list)
    for answer in answers:
        if not answer.error:
            by_model[answer.model].append(detect(answer.text, brand, aliases, facts, competitors))
    models = {model: _tally(citations, competitors) for model, citations in by_model.items()}
    total = _tally([citation for citations in by_model.values() for citation in citations], competitors)
    rows = [
        f"| {name} | {tally.answers} | {tally.share:.0%} | {tally.share_of_voice:.0%} | {tally.mean_rank or '-'} |"
        for name, tally in [*models.items(), ("all", total)]
    ]
    table = "\n".join(["| model | answers | cited | share of voice | mean rank |", "|---" * 5 + "|", *rows])
    return Share(**vars(total), models=models, unanswered=len(answers) - total.answers, text=table)


def _tally(citations: Sequence[Citation], competitors: Sequence[str]) -> Tally:
    def part(count: int, whole: int) -> float:
        return round(count / whole, 4) if whole else 0.0

    ranks, kinds = [each.rank for each in citations if each.rank], [each.citation_type for each in citations]
    rivals = [name for each in citations for name in each.competitors]
    return Tally(
        answers=len(citations),
        share=part(len(ranks) + kinds.count("indirect_reference"), len(citations)),
        share_of_voice=part(len(ranks), len(ranks) + len(rivals)),
        mean_rank=round(fmean(ranks), 2) if ranks else None,
        types={kind: kinds.count(kind) for kind in kinds},
        competitors={name: part(rivals.count(name), len(citations)) for name in competitors},
    )
