"""An agent's tools, fixed and changing, and the search among them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hubbub.kernel import Extensions
from hubbub.plugins.reasoning.brain.relevance import ranked
from hubbub.schemas import Message, Sandbox, Tool, ToolSource, ToolSpec, Turn

_FOR_A_PERSON = "own_reminder", "teach"  # actions that deferred work would be refused

FOUND = 5
MAX_NAMED = 300
NO_MATCH = "No tool matches. Search again for one of these names:"
SEARCH = ToolSpec(
    name="search_tools",
    description="Find a tool that is not listed, by English keywords.",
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
        """Words in another language match no description, so then the model picks among the names."""
        tools, query = await self.offered(turn.messages), arguments["query"]
        cued = [tool.spec for tool in tools if tool.spec.name == query.strip() or is_cued(tool, query)]
        found = {spec.name: spec for spec in (*cued, *ranked([tool.spec for tool in tools], query))}
        if found:
            return "\n".join(map(described, [*found.values()][:FOUND]))
        return f"{NO_MATCH} {', '.join(tool.spec.name for tool in tools[:MAX_NAMED])}."


def is_cued(tool: Tool, text: str) -> bool:
    return bool(tool.cue and re.search(tool.cue, text, re.IGNORECASE))


def described(spec: ToolSpec) -> str:
    return f"{spec.name}: {' '.join(spec.description.split())[:200]}"


def _query(arguments: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(query := arguments.get("query"), str):
        raise ValueError("query: give some keywords, as a string")
    return {"query": query}
