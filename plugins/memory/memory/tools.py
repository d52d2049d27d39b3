"""The model's tools for memory."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal

from hubbub.kernel import Agent, Injected, middleware, tool
from hubbub.plugins.memory.memory.recall import shown
from hubbub.plugins.memory.memory.requests import ADD_CUE, CHANGE_CUE, CUE, REMEMBERING
from hubbub.schemas import (
    TOOL_CALL,
    Fact,
    InputError,
    Memory,
    Provenance,
    Scope,
    ToolError,
    ToolRequest,
    ToolResult,
    Turn,
)

PAGE = 30
FOUND = 8


# A write commits with its step, so one that a crash interrupted did not happen, and may run again.
@tool(action="own_memory", idempotent=True, cue=ADD_CUE, errand=REMEMBERING)
async def memory_add(
    text: str, turn: Turn, memory: Injected[Memory], pinned: bool = False, everywhere: bool = False
) -> str:
    """Remember one lasting fact, when asked to.

    Args:
        pinned: Always recall it, as for a name or an allergy.
        everywhere: Show it to everyone in every chat. Only if told to.
    """
    provenance = Provenance(Scope("agent", turn.agent), turn.provenance.sources) if everywhere else turn.provenance
    authors = ", ".join(dict.fromkeys(message.sender.name for message in turn.messages if message.sender.name))
    with _told_to_the_model():
        fact = await memory.add(turn.batch, text, provenance, author=authors, pinned=pinned)
    return f"Remembered as [{fact.id}]."


@tool(action="own_memory", read_only=True, listed=False, cue=CUE)
async def memory_search(query: str, turn: Turn, memory: Injected[Memory], agent: Injected[Agent]) -> str:
    """Search your memories and daily summaries."""
    return shown(turn, await memory.search(query, turn.audience, limit=FOUND), agent) or "No memory matches."


@tool(action="own_memory", read_only=True, listed=False, cue=CUE)
async def memory_list(
    turn: Turn,
    memory: Injected[Memory],
    agent: Injected[Agent],
    kind: Literal["facts", "summaries"] = "facts",
    offset: int = 0,
) -> str:
    """List your memories, newest first."""
    offset = max(offset, 0)
    facts = await memory.newest(turn.audience, shelf=kind, limit=PAGE + 1, offset=offset)
    more = f"\nThere are more from offset {offset + PAGE}." if len(facts) > PAGE else ""
    return shown(turn, facts[:PAGE], agent) + more or "There are none."


@tool(action="own_memory", targets="id", idempotent=True, listed=False, cue=CHANGE_CUE)
async def memory_update(id: str, text: str, turn: Turn, memory: Injected[Memory]) -> str:  # noqa: A002
    """Correct a memory."""
    with _told_to_the_model():
        fact = await memory.update(turn.batch, await _found(id, turn, memory), text, turn.provenance.sources)
    return f"Updated [{fact.id}]."


@tool(action="own_memory", targets="id", idempotent=True, listed=False, cue=CHANGE_CUE)
async def memory_delete(id: str, turn: Turn, memory: Injected[Memory]) -> str:  # noqa: A002
    """Delete a memory."""
    await memory.delete(turn.batch, fact := await _found(id, turn, memory))
    return f"Deleted [{fact.id}]."


@middleware(TOOL_CALL, "transform")
async def raise_the_stakes(
    request: ToolRequest, call_next: Callable[[ToolRequest], Awaitable[ToolResult]], memory: Memory
) -> ToolResult:
    """To write what every chat reads, or to change someone else's memory, is the action `agent_memory`."""
    name, turn = request.tool.spec.name, request.turn
    if name in (memory_update.name, memory_delete.name):
        beyond = not _is_own(await _found(request.arguments["id"], turn, memory), turn)
    else:
        beyond = name == memory_add.name and request.arguments["everywhere"]
    return await call_next(replace(request, tool=replace(request.tool, action="agent_memory")) if beyond else request)


def _is_own(fact: Fact, turn: Turn) -> bool:
    """Of each sender, if the turn is merged."""
    scope, sources = fact.provenance.scope, fact.provenance.sources
    theirs = fact.shelf == "facts" and {*turn.provenance.sources} <= {*sources}
    return scope.kind == "user" or (scope.kind == "chat" and theirs)


async def _found(fact_id: str, turn: Turn, memory: Memory) -> Fact:
    if not (fact := await memory.get(fact_id, turn.audience)):
        raise ToolError("There is no memory with this id here. memory_search and memory_list show ids in brackets.")
    return fact


@contextmanager
def _told_to_the_model() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise ToolError(str(error)) from None
