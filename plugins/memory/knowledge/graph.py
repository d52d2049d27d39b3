"""Walking the graph as the contract says: from the query and the best passages to those that they lead to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from hubbub.plugins.memory.knowledge.contract import Contract
from hubbub.plugins.memory.knowledge.entries import ENTITY, NAME, RELATION, TITLE
from hubbub.plugins.memory.knowledge.names import Span, longest, normal, spans, titled
from hubbub.plugins.memory.knowledge.ranking import Edge
from hubbub.schemas import Entry, Index, Key, Where

MOST_NAMES = 40  # followed from one passage
SHARING = 0.5  # a name in n passages ties them by n to the power of minus this
ASKED = 0.5  # what a link is worth if the query names it too, as its words have then counted already

Step = tuple[Entry, Edge]


@dataclass(frozen=True)
class Walk:
    index: Index
    collection: Key
    where: Where
    contract: Contract
    query: str

    async def named(self) -> list[tuple[Entry, Span]]:
        """The openings of the documents whose titles are in the query."""
        return await self._titles_in(self.query, any_case=True)

    async def from_query(self) -> list[Step]:
        return await self._relations("", {span.name for span in spans(self.query, any_case=True)})

    async def from_passage(self, seed: Entry) -> list[Step]:
        graph, title = self.contract.graph, seed.title.partition(" > ")[0]
        own = {*map(graph.node, titled(title))} - {""}
        steps = await self._relations(seed.id, own)
        for entry, span in await self._titles_in(seed.text) if graph.titles else ():
            steps.append((entry, self._edge(seed.id, span.name, graph.titles, f"“{title}” names it")))
        shared = {link.name: self._weight(link.kind) for link in seed.links if self._weight(link.kind)}
        shared = dict([*shared.items()][:MOST_NAMES]) | dict.fromkeys(own if graph.mentions else (), graph.mentions)
        for name, entries in (await self._linked(shared, self._name_kinds())).items():
            others = [entry for entry in entries if entry.group != seed.group]
            how = f"it names “{title}”" if name in own else f"it shares “{name}” with “{title}”"
            steps += [(one, self._edge(seed.id, name, shared[name] / len(others) ** SHARING, how)) for one in others]
        return [(entry, edge) for entry, edge in steps if entry.group != seed.group]

    async def _titles_in(self, text: str, *, any_case: bool = False) -> list[tuple[Entry, Span]]:
        node, found = self.contract.graph.node, [*spans(text, any_case=any_case)]
        documents = await self._linked({node(span.name) for span in found}, [TITLE])
        titles = longest([span for span in found if node(span.name) in documents])
        return [(entry, span) for span in titles for entry in documents[node(span.name)]]

    async def _relations(self, seed: str, names: set[str]) -> list[Step]:
        """To the passages that state a relation of one of these names, and to those about its other end."""
        weights, names = self._relation_weights, {*map(self.contract.graph.node, names)}
        steps, ends = list[Step](), dict[str, Edge]()
        for name, entries in (await self._linked(names, [*weights])).items():
            for entry, link in ((one, link) for one in entries for link in one.links):
                if link.kind in weights and name in (link.name, link.target):
                    how = f"“{link.name}” {link.kind.removeprefix(RELATION)} “{link.target}”"
                    steps.append((entry, edge := Edge(seed, weights[link.kind], how)))
                    ends[link.target if link.name == name else link.name] = edge
        for name, entries in (await self._linked(ends, [TITLE, *self._name_kinds()])).items():
            steps += [(entry, ends[name]) for entry in entries]
        return steps

    async def _linked(self, names: Iterable[str], kinds: Sequence[str]) -> Mapping[str, Sequence[Entry]]:
        most, wanted = self.contract.query.fan_out, sorted(filter(None, names))
        if not wanted or not kinds:
            return {}
        return await self.index.linked(self.collection, wanted, self.where, kinds=kinds, limit=most)

    def _edge(self, seed: str, name: str, strength: float, how: str) -> Edge:
        return Edge(seed, strength * (ASKED if f" {name} " in self._asked else 1), how)

    @cached_property
    def _asked(self) -> str:
        return f" {normal(self.query)} "

    @cached_property
    def _relation_weights(self) -> dict[str, float]:
        return {
            RELATION + name: 1.0 if any(f" {normal(cue)} " in self._asked for cue in kind.cues) else kind.weight
            for name, kind in self.contract.relations.items()
            if kind.weight
        }

    def _name_kinds(self) -> list[str]:
        return [NAME, *(ENTITY + name for name, kind in self.contract.entities.items() if kind.weight)]

    def _weight(self, kind: str) -> float:
        entity = self.contract.entities.get(kind.removeprefix(ENTITY)) if kind.startswith(ENTITY) else None
        return entity.weight if entity else self.contract.graph.names * (kind == NAME)
