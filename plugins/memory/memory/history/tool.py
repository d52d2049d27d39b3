"""The model's tool for history."""

from datetime import datetime
from zoneinfo import ZoneInfo

import trio

from hubbub.kernel import Injected, tool
from hubbub.plugins.memory.memory.finder import EMBEDDING_SECONDS
from hubbub.plugins.memory.memory.history.mirror import line_in
from hubbub.plugins.memory.memory.history.search import History
from hubbub.plugins.memory.memory.records import Line
from hubbub.plugins.memory.memory.wording import label, one_line
from hubbub.schemas import Turn

INDEXING_SECONDS = 20
FOUND_CHARACTERS, NEIGHBOUR_CHARACTERS = 1000, 300


@tool(action="own_memory", read_only=True, cue=r"\bsearch\b|\blook back\b|搜|聊天记录")
async def history_search(query: str, turn: Turn, history: Injected[History]) -> str:
    """Search this chat's past messages. The query may name a sender, or a time such as "last Tuesday"."""
    chat, settings, audience = turn.chat.scope.id, history.config.history, turn.audience
    with trio.move_on_after(INDEXING_SECONDS) as indexing:
        await history.mirror.catch_up(chat)
    with trio.move_on_after(EMBEDDING_SECONDS):
        await history.mirror.embed(chat)
    hits = await history.search(chat, query, audience, settings.results, EMBEDDING_SECONDS)
    found, shown, passages = {hit.entry.id for hit in hits}, set[str](), []
    for hit in hits:
        if hit.entry.id not in shown:
            window = [
                e for e in await history.around(chat, hit.entry, audience, settings.neighbours) if e.id not in shown
            ]
            shown |= {entry.id for entry in window}
            turn.draw_on(user for entry in window for user in entry.sources)
            limits = {entry.id: FOUND_CHARACTERS if entry.id in found else NEIGHBOUR_CHARACTERS for entry in window}
            passages.append("\n".join(written(line_in(e), history.agent.timezone, limits[e.id]) for e in window))
    note = "\n\nThe newest messages are not indexed yet." * indexing.cancelled_caught
    return ("\n\n".join(passages) or "No message matches.") + note


def written(line: Line, timezone: str, limit: int) -> str:
    """With the sender's id too, since anyone can take a name."""
    when = f"{datetime.fromtimestamp(line.time, ZoneInfo(timezone)):%a %Y-%m-%d %H:%M} " if line.time else ""
    who = label(line.name) + (f" (id {label(line.sender)})" if line.sender != line.name else "")
    text = one_line(line.text)
    return f"{when}[{who}]: {text[:limit]}{'…' * (len(text) > limit)}"
