"""The entity graph as a diagram: what a model extracted, and the names that documents share."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from hubbub.plugins.memory.knowledge.entries import ENTITY, RELATION, TITLE
from hubbub.schemas import Entry, Phrase
from hubbub.schemas import pages as ui

MOST_VERTICES = 36


def diagram(entries: Sequence[Entry], focus: str) -> ui.Diagram:
    """The best connected part, around the name in `focus` if there is one."""
    titles = {f"#{entry.group}": entry.title.partition(" > ")[0] for entry in entries}
    edges, kinds, named = dict[ui.Edge, None](), dict[str, str](), defaultdict[str, set[str]](set)
    for entry, link in ((each, link) for each in entries for link in each.links):
        if link.kind.startswith(RELATION):
            edges[ui.Edge(link.name, link.target, link.kind.removeprefix(RELATION))] = None
            continue
        named[link.name].add(f"#{entry.group}")
        if link.kind.startswith(ENTITY):
            kinds[link.name] = link.kind.removeprefix(ENTITY)
    own = {link.name: f"#{entry.group}" for entry in entries for link in entry.links if link.kind == TITLE}
    for name, documents in named.items():
        if len(documents) > 1 or name in kinds or name == focus:
            target = name if name in kinds else own.get(name, name)
            edges |= {ui.Edge(document, target): None for document in sorted(documents) if document != target}
    degrees = Counter(end for edge in edges for end in (edge.source, edge.target))
    degrees.update({end: len(edges) for e in edges if focus in (e.source, e.target) for end in (e.source, e.target)})
    shown = [name for name, _ in degrees.most_common(MOST_VERTICES)]
    vertices = [
        ui.Vertex(name, titles[name], Phrase("document", "文档"), "good", {"document": name[1:]})
        if name in titles
        else ui.Vertex(name, name, kinds.get(name, ""), "busy" if name == focus else "", {"graph": "1", "name": name})
        for name in shown
    ]
    within = [edge for edge in edges if edge.source in shown and edge.target in shown]
    return ui.Diagram(Phrase("Entity graph", "实体图谱"), vertices, within, "web")
