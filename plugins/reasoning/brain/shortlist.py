"""The tools that a request names: first those that it always does, for a provider's cache, then this turn's own."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from hubbub.plugins.reasoning.brain.catalog import FOUND, NO_MATCH, SEARCH, is_cued
from hubbub.plugins.reasoning.brain.relevance import ranked
from hubbub.schemas import Round, Tool, ToolSpec, encode

MAX_READ = 20_000  # of each end of a text that may name a tool

_NAME = re.compile(r"[A-Za-z0-9-]{1,64}+(?:_{1,2}[A-Za-z0-9-]{1,64}+){1,8}+")  # a bare word names a tool only by chance


@dataclass(frozen=True)
class Shortlist:
    specs: Sequence[ToolSpec]
    wanted: Sequence[str]
    """The few that this turn may need. A tool with no cue to go by always may."""
    related: Sequence[ToolSpec] = ()
    """Of those that did not fit, the few that share words with the request."""


def shortlist(
    tools: Sequence[Tool], text: str, shown: Sequence[str], first: str, rounds: Sequence[Round], most: int, tokens: int
) -> Shortlist:
    """`text` is the turn's own, `shown` what plugins have put into its prompt, and `first` what a plan names."""
    listed = [tool for tool in tools if tool.listed]
    usual = _usual(listed, most, tokens)
    rest = {tool.spec.name: tool for tool in tools}
    for spec in usual:
        del rest[spec.name]
    results = [result for past in rounds for result in past.results if not result.startswith(NO_MATCH)]
    called_for = [
        first,
        *(name for past in reversed(rounds) for name in _met_in(past)),
        *(tool.spec.name for tool in tools if is_cued(tool, text)),
        *(name for each in (text, *shown, *results) if "_" in each for name in _named_in(each)),
    ]
    names = [name for name in dict.fromkeys(called_for) if name in rest][: max(most // 2, FOUND)]
    own = [tool.spec for name, tool in rest.items() if name in names]
    crowded_out = [tool.spec for name, tool in rest.items() if tool.listed and name not in names]
    search = [SEARCH] * (bool(rest) and all(tool.spec.name != SEARCH.name for tool in tools))
    related = ranked(crowded_out, text)[:FOUND] if crowded_out else []
    uncued = [] if first else [tool.spec for tool in listed if not tool.cue and tool.spec.name not in rest]
    uncued = (ranked(uncued, text)[:FOUND] or uncued) if len(uncued) > FOUND else uncued
    wanted = [*called_for, *(spec.name for spec in (*uncued, *[SEARCH] * bool(related)))]
    return Shortlist([*usual, *search, *own], wanted, related)


def _usual(listed: Sequence[Tool], most: int, tokens: int) -> list[ToolSpec]:
    """All, if they are few. Else each plugin's first, then each one's second, and so on. No text has a say."""
    specs = [tool.spec for tool in listed]
    if len(specs) < most and _cost(specs) <= tokens:
        return specs
    counts, ranks = Counter[str](), {}
    for tool in listed:
        source = tool.plugin or tool.spec.name.partition("__")[0].partition("_")[0]  # an MCP server, or `qq`
        ranks[tool.spec.name], counts[source] = counts[source], counts[source] + 1
    chosen: set[str] = set()
    tokens -= _cost([SEARCH])
    for spec in sorted(specs, key=lambda spec: ranks[spec.name]):
        if len(chosen) < max(most - 1, 1) and ((cost := _cost([spec])) <= tokens or not chosen):
            chosen.add(spec.name)
            tokens -= cost
    return [spec for spec in specs if spec.name in chosen]


def _cost(specs: Sequence[ToolSpec]) -> int:
    return len(encode(specs)) // 3 + 12 * len(specs)


def _named_in(text: str) -> list[str]:
    return _NAME.findall(text if len(text) <= 2 * MAX_READ else f"{text[:MAX_READ]} {text[-MAX_READ:]}")


def _met_in(past: Round) -> list[str]:
    calls = past.message.tool_calls
    found = (result for call, result in zip(calls, past.results, strict=True) if call.name == SEARCH.name)
    return [*(line.partition(":")[0] for text in found for line in text.splitlines()), *(call.name for call in calls)]
