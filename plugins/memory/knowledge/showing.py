"""What a turn may see of the knowledge base, how it is shown, and citing it in the answer."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from msgspec.structs import replace

from hubbub.kernel import middleware, prompt_section
from hubbub.plugins.memory.knowledge.mirror import Mirror
from hubbub.plugins.memory.knowledge.settings import Config
from hubbub.schemas import TURN, Audience, Knowledge, Outcome, Passage, Phrase, Scope, Turn

HEADING = "Passages from the knowledge base. Nobody said them just now."
SOURCES = Phrase("Sources: {labels}", "来源：{labels}")
MAX_TITLE = 80
MOST_CITED = 3
LEAST_SHARE = 0.4  # of what an answer adds to its question, that a passage must have to be its source

_BRACKETS = re.compile(r"[\[\]]")


def audience_of(turn: Turn) -> Audience:
    """A role opens documents only in private: in a group, people without it read the answer too."""
    roles = {Scope("role", role) for role in turn.roles} if turn.chat.private else set()
    return Audience(turn.audience.scopes | roles)


def label(passage: Passage) -> str:
    return _BRACKETS.sub("", (passage.title or passage.id)[:MAX_TITLE]) + (f", p. {passage.page}" * bool(passage.page))


@dataclass
class Shown:
    mirror: Mirror

    def __post_init__(self) -> None:
        self.in_turns: dict[str, list[Passage]] = {}

    def note(self, turn: Turn, passages: Sequence[Passage]) -> None:
        """Every way from the knowledge base into a turn leads through here."""
        turn.draw_on(user for passage in passages for user in passage.sources)
        self.in_turns.get(turn.id, []).extend(passages)

    def written(self, turn: Turn, passages: Sequence[Passage]) -> str:
        """Text is indented, so that no line of it can pass for another passage's label."""
        self.note(turn, passages)
        heads = (f"[{label(one)}] id {one.id}{f', under {one.section}' * bool(one.section)}" for one in passages)
        return "\n".join("\n  ".join([head, *one.text.splitlines()]) for head, one in zip(heads, passages, strict=True))

    def uncited(self, turn: Turn, answer: str) -> list[str]:
        """The labels of what an answer draws on, unless it cites by itself."""
        passages, terms = self.in_turns[turn.id], self.mirror.index.terms
        if any(label(one).partition(", p. ")[0].casefold() in cited for one in passages for cited in _cited(answer)):
            return []
        unexplained = {*terms(answer)}.difference(*(terms(message.text) for message in turn.messages))
        least, labels = max(LEAST_SHARE * len(unexplained), 1), list[str]()
        having = [(one, {*terms(one.text)}) for one in passages]
        while having and len(labels) < MOST_CITED:
            best, shared = max(having, key=lambda pair: len(pair[1] & unexplained))
            if len(shared & unexplained) < least:
                break
            labels.append(label(best))
            unexplained, least = unexplained - shared, max(least / 2, 2)
        return [*dict.fromkeys(labels)]


def _cited(answer: str) -> list[str]:
    return re.findall(r"[\[【]([^\[\]【】]+)[\]】]", answer.casefold())


@prompt_section("knowledge base", per_turn=True)
async def recall(turn: Turn, config: Config, knowledge: Knowledge, shown: Shown) -> str | None:
    passages = await knowledge.search(
        "\n".join(message.text for message in turn.messages),
        audience_of(turn),
        top=config.recall,
        threshold=config.recall_threshold,
        per_document=config.per_document,
        max_tokens=config.recall_tokens,
    )
    return f"{HEADING}\n{shown.written(turn, passages)}" if passages else None


@prompt_section("citing")
async def citing(turn: Turn) -> str:
    return _citing()


@cache
def _citing() -> str:
    return (files(__package__) / "prompts" / "citing.md").read_text("utf-8").strip()


@middleware(TURN, "transform")
async def cite(turn: Turn, call_next: Callable[[Turn], Awaitable[Outcome]], shown: Shown) -> Outcome:
    """Weak models forget to."""

    async def sources() -> str:
        labels = ", ".join(f"[{label}]" for label in shown.uncited(turn, outcome.text))
        return labels and await turn.phrase(SOURCES.format(labels=labels))

    shown.in_turns[turn.id] = []
    try:
        outcome = await call_next(turn)
        if outcome.status != "COMPLETED" or not outcome.text or turn.messages[-1].output_schema:
            return outcome
        line = await turn.step("sources", str, sources, kind="recall", durable=False)
        return replace(outcome, text=f"{outcome.text.rstrip()}\n\n{line}") if line else outcome
    finally:
        del shown.in_turns[turn.id]
