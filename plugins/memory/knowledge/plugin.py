"""The `knowledge` plugin."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

from hubbub.kernel import Manifest, hookimpl
from hubbub.kernel import middleware as wrapping
from hubbub.plugins.memory.knowledge import showing
from hubbub.plugins.memory.knowledge.extraction import Extractor
from hubbub.plugins.memory.knowledge.mirror import Mirror
from hubbub.plugins.memory.knowledge.page import KnowledgePage
from hubbub.plugins.memory.knowledge.search import Searcher
from hubbub.plugins.memory.knowledge.service import KnowledgeBase
from hubbub.plugins.memory.knowledge.settings import Config
from hubbub.plugins.memory.knowledge.shelf import Shelf, open_shelf
from hubbub.plugins.memory.knowledge.tools import (
    knowledge_add,
    knowledge_delete,
    knowledge_list,
    knowledge_read,
    knowledge_search,
)
from hubbub.schemas import TURN, Conflict, Denied, Document, InputError, ModelError, Outcome, Turn

ROUND_SECONDS = 300
GATHER_SECONDS = 5


async def keep_up(shelf: Shelf, mirror: Mirror, extractor: Extractor) -> None:
    """After this process's writes, and now and then for other processes' and for a model that had failed."""
    while True:
        shelf.changed = trio.Event()
        await mirror.catch_up()
        await mirror.embed()
        await shelf.trim_changes()
        try:
            await extractor.run()
        except (ModelError, Denied) as error:
            mirror.instance.log.warning("extraction waits for the model", extra={"error": error})
            await trio.sleep(ROUND_SECONDS)
        except Conflict:
            shelf.changed.set()  # a document changed while it was read
        with trio.move_on_after(ROUND_SECONDS):
            await shelf.changed.wait()
        await trio.sleep(GATHER_SECONDS)


@wrapping(TURN, "transform")
async def ingest_turn(turn: Turn, call_next: Callable[[Turn], Awaitable[Outcome]], shelf: Shelf) -> Outcome:
    """It commits with the turn's end, for that turn's audience alone."""
    outcome = await call_next(turn)
    if outcome.status == "COMPLETED" and outcome.text.strip():
        asked = "\n".join(message.text for message in turn.messages)
        document = Document(
            id=f"turn-{turn.id}",
            title=" ".join(asked[:200].split())[:60],
            readers=(turn.provenance.scope,),
            sources=(*turn.provenance.sources, *turn.drawn_on()),
            category="conversation",
        )
        with suppress(InputError):  # it is larger than a document may be
            await shelf.put(turn.batch, document, f"Asked: {asked}\n\nAnswered: {outcome.text}")
            shelf.note(turn.batch, [document.id])
    return outcome


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config, verify=Config.faults)


@hookimpl
def services() -> list[object]:
    return [open_shelf, Mirror, Searcher, KnowledgeBase, Extractor, showing.Shown, KnowledgePage]


@hookimpl
def tools() -> list[object]:
    return [knowledge_search, knowledge_read, knowledge_list, knowledge_add, knowledge_delete]


@hookimpl
def prompt_sections(config: Config) -> list[object]:
    return [*[showing.citing] * config.cite, *[showing.recall] * bool(config.recall)]


@hookimpl
def middleware(config: Config) -> list[object]:
    return [*[showing.cite] * config.cite, *[ingest_turn] * config.ingest_turns]


@hookimpl
def tasks() -> list[object]:
    return [keep_up]
