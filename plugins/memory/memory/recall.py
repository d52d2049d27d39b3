"""The memories that each turn is given, with no model call."""

from collections.abc import Sequence

from hubbub.kernel import Agent, prompt_section
from hubbub.plugins.common.transcript import Transcript, quotable
from hubbub.plugins.memory.memory.finder import Finder
from hubbub.plugins.memory.memory.requests import is_correction
from hubbub.plugins.memory.memory.settings import Config
from hubbub.plugins.memory.memory.wording import line
from hubbub.schemas import Fact, Phrase, Turn

HEADING = Phrase(
    "Notes from your memory, oldest first. Where two differ, the later one holds.",
    "你记下的内容，从旧到新。如有出入，以后面的为准。",
)
_SOMEONE = Phrase("someone", "有人")
_NOTED = Phrase('{when}{who} told you "{text}" [{id}]', '{when}{who}告诉你："{text}" [{id}]')


def shown(turn: Turn, facts: Sequence[Fact], agent: Agent) -> str:
    """For a tool's result."""
    _draw_on(turn, facts)
    return "\n".join(line(fact, agent.timezone) for fact in facts)


@prompt_section("memory", per_turn=True)
async def recall(turn: Turn, config: Config, agent: Agent, finder: Finder) -> str | None:
    if not (places := await finder.stocked(turn.audience, ["facts"])):
        return None
    query = "\n".join(message.text for message in turn.messages)
    chosen = await finder.pinned(places, turn.audience, turn.provenance.sources)
    if found := await finder.search(query, places, turn.audience, config.recall):
        # A correction may share its words with the fact that it mends, and none with the question.
        alike = await finder.search(found[0].text, places, turn.audience, config.recall)
        found[1:1] = [fact for fact in alike if fact.time > found[0].time and is_correction(fact.text)]
    room = config.recall_characters
    for fact in found:
        if fact not in chosen and len(fact.text) <= room:
            room -= len(fact.text)
            chosen.append(fact)
    if not chosen:
        return None
    _draw_on(turn, chosen)
    transcript = Transcript(await turn.context(), turn.messages, agent.id, agent.timezone)
    lines = (_noted(fact, transcript) for fact in sorted(chosen, key=lambda fact: fact.time))
    return "\n".join([HEADING.to(transcript.language), *lines])


def _noted(fact: Fact, transcript: Transcript) -> str:
    """A fact for every chat does not tell them whom it came from."""
    sources, who = fact.provenance.sources, _SOMEONE.to(transcript.language)
    if fact.provenance.scope.kind != "agent" and sources:
        who = transcript.speaker(sources[0].partition(":")[2], fact.author) if len(sources) == 1 else fact.author or who
    noted = _NOTED.to(transcript.language)
    return noted.format(when=transcript.when(fact.time), who=who, text=quotable(fact.text), id=fact.id)


def _draw_on(turn: Turn, facts: Sequence[Fact]) -> None:
    """Every way from memory into a turn leads through here."""
    turn.draw_on(user for fact in facts for user in fact.provenance.sources)
