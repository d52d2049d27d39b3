"""The model's tools for the knowledge base."""

from typing import Annotated, Any

from pydantic import Field

from hubbub.kernel import Injected, tool
from hubbub.plugins.memory.knowledge.chunks import opening
from hubbub.plugins.memory.knowledge.settings import Config
from hubbub.plugins.memory.knowledge.showing import Shown, audience_of
from hubbub.schemas import InputError, Knowledge, Passage, Scope, ToolError, Turn, encode

NO_SUCH = "There is no document with this id here. knowledge_search and knowledge_list show ids."

_Offset = Annotated[int, Field(ge=0)]


@tool(action="search", read_only=True)
async def knowledge_search(
    query: str,
    turn: Turn,
    knowledge: Injected[Knowledge],
    config: Injected[Config],
    shown: Injected[Shown],
    top_k: Annotated[int, Field(ge=1, le=50)] = 5,
    category: str = "",
    tags: tuple[str, ...] = (),
    threshold: Annotated[float, Field(ge=0, le=1)] = 0,
) -> str:
    """Search the knowledge base."""
    passages = await knowledge.search(
        query,
        audience_of(turn),
        top=top_k,
        category=category,
        tags=tags,
        threshold=threshold,
        per_document=config.per_document,
        max_tokens=config.tool_tokens,
    )
    return shown.written(turn, passages) or "No passage matches."


@tool(action="search", read_only=True)
async def knowledge_list(
    turn: Turn,
    knowledge: Injected[Knowledge],
    category: str = "",
    limit: Annotated[int, Field(ge=1, le=200)] = 20,
    offset: _Offset = 0,
) -> str:
    """List the documents in the knowledge base."""
    found = await knowledge.documents(audience_of(turn), category=category, limit=limit + 1, offset=offset)
    turn.draw_on(user for document in found[:limit] for user in document.sources)
    rows = ({"id": one.id, "title": one.title, "category": one.category, "tags": one.tags} for one in found[:limit])
    lines = [encode({key: value for key, value in row.items() if value}).decode() for row in rows]
    return (
        "\n".join(lines + [f"There are more from offset {offset + limit}."] * (len(found) > limit)) or "There are none."
    )


@tool(action="search", read_only=True)
async def knowledge_read(
    id: str,  # noqa: A002
    turn: Turn,
    knowledge: Injected[Knowledge],
    config: Injected[Config],
    shown: Injected[Shown],
    offset: _Offset = 0,
) -> str:
    """Read a document of the knowledge base."""
    if not (found := await knowledge.read(id, audience_of(turn))):
        raise ToolError(NO_SUCH)
    document, text = found
    part = opening(text[offset:], config.tool_tokens)
    passage = Passage(id=document.id, title=document.title, text=part, score=1, sources=document.sources)
    metadata = opening(encode(document.metadata).decode(), config.tool_tokens / 4) if document.metadata else ""
    more = f"\nThere is more from offset {offset + len(part)}." * (offset + len(part) < len(text))
    return shown.written(turn, [passage]) + f"\nMetadata: {metadata}" * bool(metadata and not offset) + more


@tool(action="knowledge_write", targets="title", idempotent=True)
async def knowledge_add(
    title: str,
    content: str,
    turn: Turn,
    knowledge: Injected[Knowledge],
    category: str = "",
    tags: tuple[str, ...] = (),
    metadata: dict[str, Any] | None = None,
    everywhere: bool = False,
) -> str:
    """Add a document to the knowledge base.

    Args:
        everywhere: Show it to everyone in every chat, not just here. Only if told to.
    """
    readers = [Scope("agent", turn.agent) if everywhere else turn.provenance.scope]
    sources = *turn.provenance.sources, *turn.drawn_on()
    try:
        document = await knowledge.add(
            title, content, readers=readers, sources=sources, category=category, tags=tags, metadata=metadata
        )
    except InputError as error:
        raise ToolError(str(error)) from None
    return f"Added as {document.id}, for {'every chat' if everywhere else 'this chat alone'}."


@tool(action="knowledge_write", targets="id", idempotent=True)
async def knowledge_delete(id: str, turn: Turn, knowledge: Injected[Knowledge], hard: bool = False) -> str:  # noqa: A002
    """Delete a document from the knowledge base.

    Args:
        hard: For good. Otherwise the operator can restore it.
    """
    if not await knowledge.delete(id, audience_of(turn), hard=hard):
        raise ToolError(NO_SUCH)
    return "Deleted for good." if hard else "Deleted. The operator can restore it."
