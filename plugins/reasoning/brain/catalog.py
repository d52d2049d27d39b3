"""An agent's tools, fixed and changing, and the few of them that a request names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hubbub.kernel import Extensions
from hubbub.plugins.reasoning.brain.relevance import ranked
from hubbub.schemas import Message, Round, Sandbox, Tool, ToolSource, ToolSpec, Turn, encode

_FOR_A_PERSON = "own_reminder", "teach"  # actions that deferred work would be refused

FOUND = 5
SEARCH = ToolSpec(
    name="search_tools",
    description="Find more tools: only a few of many are listed. Use keywords in the language of the tools' names.",
    parameters={"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
)


@dataclass(frozen=True)
class Catalog:
    extensions: Extensions
    sources: Sequence[ToolSource]
    sandbox: Sandbox | None

    async def all(self) -> Mapping[str, Tool]:
        """A plugin's own tool keeps its name, whatever a source offers."""
        tools = dict(self.extensions.tools)
        for source in self.sources:
            for tool in await source.tools():
                tools.setdefault(tool.spec.name, tool)
        return tools

    async def offered(self, messages: Sequence[Message]) -> Sequence[Tool]:
        can_answer = not (messages[-1].unattended or messages[-1].chat.aside)
        tools = [tool for tool in (await self.all()).values() if tool.action != "ask_user" or can_answer]
        tools = [tool for tool in tools if not tool.offered_in or tool.offered_in(messages[-1].chat)]
        if messages[-1].origin != "message":
            tools = [tool for tool in tools if tool.read_only or tool.action not in _FOR_A_PERSON]
        if messages[-1].origin == "proactive":  # nobody asked for anything to be done
            tools = [tool for tool in tools if tool.read_only]
        return self.sandbox.offered(tools, messages) if self.sandbox else ()

    @property
    def search(self) -> Tool:
        return Tool(spec=SEARCH, validate=_query, run=self._search, action="search", idempotent=True, read_only=True)

    async def _search(self, arguments: Mapping[str, Any], turn: Turn) -> str:
        found = ranked([tool.spec for tool in await self.offered(turn.messages)], arguments["query"])[:FOUND]
        lines = [f"{spec.name}: {' '.join(spec.description.split())[:200]}" for spec in found]
        return "\n".join(lines) or "No tool matches. Try other words."


def _query(arguments: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(query := arguments.get("query"), str):
        raise ValueError("query: give some keywords, as a string")
    return {"query": query}


def shortlist(tools: Sequence[Tool], text: str, rounds: Sequence[Round], most: int, tokens: int) -> list[ToolSpec]:
    """All, if they are few. Else those that the turn has found or used, then the relevant ones, and the search."""
    met = [name for past in reversed(rounds) for name in _met_in(past)]
    specs = [tool.spec for tool in tools if tool.listed or tool.spec.name in met]
    if len(specs) <= most and _cost(specs) <= tokens:
        return specs
    by_name = {spec.name: spec for spec in specs}
    chosen: set[str] = set()
    tokens -= _cost([SEARCH])
    for spec in (*(by_name[name] for name in met if name in by_name), *ranked(specs, text), *specs[:FOUND]):
        cost = _cost([spec])
        if spec.name not in chosen and len(chosen) < max(most - 1, 1) and (cost <= tokens or not chosen):
            chosen.add(spec.name)
            tokens -= cost
    listed = [spec for spec in specs if spec.name in chosen]
    return listed if len(listed) == len(specs) or SEARCH.name in chosen else [*listed, SEARCH]


def _cost(specs: Sequence[ToolSpec]) -> int:
    return len(encode(specs)) // 3 + 12 * len(specs)


def _met_in(past: Round) -> list[str]:
    calls = past.message.tool_calls
    found = (result for call, result in zip(calls, past.results, strict=True) if call.name == SEARCH.name)
    return [*(line.partition(":")[0] for text in found for line in text.splitlines()), *(call.name for call in calls)]
