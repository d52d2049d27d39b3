"""The memories that each turn is given, with no model call."""

from collections.abc import Sequence

from hubbub.kernel import Agent, prompt_section
from hubbub.plugins.memory.memory.finder import Finder
from hubbub.plugins.memory.memory.settings import Config
from hubbub.plugins.memory.memory.wording import line
from hubbub.schemas import Fact, Turn

HEADING = "Notes from your memory. Nobody said them just now. Where two differ, the later one holds."


def shown(turn: Turn, facts: Sequence[Fact], agent: Agent) -> str:
    """Every way from memory into a turn leads through here."""
    turn.draw_on(user for fact in facts for user in fact.provenance.sources)
    return "\n".join(line(fact, agent.timezone) for fact in facts)


@prompt_section("memory", per_turn=True)
async def recall(turn: Turn, config: Config, agent: Agent, finder: Finder) -> str | None:
    if not (places := await finder.stocked(turn.audience, ["facts"])):
        return None
    query = "\n".join(message.text for message in turn.messages)
    found = await finder.search(query, places, turn.audience, config.recall)
    pinned = await finder.pinned(places, turn.audience, turn.provenance.sources, config.recall)
    room, chosen = config.recall_characters, []
    for fact in dict.fromkeys([*found[:1], *pinned, *found]):
        if len(fact.text) <= room:
            room -= len(fact.text)
            chosen.append(fact)
    return f"{HEADING}\n{shown(turn, sorted(chosen, key=lambda fact: fact.time), agent)}" if chosen else None
