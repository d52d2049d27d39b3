"""A document as the index holds it: an entry for each child chunk, with its links."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from hubbub.plugins.memory.knowledge.chunks import Parent
from hubbub.plugins.memory.knowledge.contract import Graph
from hubbub.plugins.memory.knowledge.names import names_in, normal, titled
from hubbub.plugins.memory.knowledge.records import Card, Findings, digest
from hubbub.schemas import Entry, Link, Value, decode, encode

FORMAT = 1  # raise it when a document would give other entries
TITLE, NAME, ENTITY, RELATION = "title", "name", "entity:", "relation:"


class Position(Value, frozen=True):
    """Where a child lies, as its entry's `data`."""

    digest: str
    """Of the text that it was cut from."""
    first: int
    last: int
    """The places of its parent's children."""
    section: str = ""
    page: int | None = None


def position(entry: Entry) -> Position:
    return decode(entry.data, Position)


def labels(category: str, tags: Sequence[str]) -> tuple[str, ...]:
    categories = [f"category:{category.strip().casefold()}"] if category.strip() else []
    return *categories, *sorted({f"tag:{tag.strip().casefold()}" for tag in tags if tag.strip()})


def entries_of(card: Card, parents: Sequence[Parent], found: Mapping[str, Findings], graph: Graph) -> Iterator[Entry]:
    document, first, seen = card.document, 0, Counter[str]()
    for parent in parents:
        section = "" if parent.section == document.title else parent.section.removeprefix(f"{document.title} > ")
        title = f"{document.title} > {section}" if section else document.title
        data = encode(Position(card.digest, first, first + len(parent.children) - 1, section, parent.page))
        findings = found.get(digest(parent.text)) if found else None
        for place, text in enumerate(parent.children, first):
            # Named for its words, so that it keeps its vector when an edit moves it.
            seen[name := digest(title, text)] += 1
            titles = [Link(one, TITLE) for one in titled(document.title)] if first == 0 else []
            links = [*titles, *(Link(one, NAME) for one in names_in(text)), *_extracted(text, findings)]
            yield Entry(
                id=f"{document.id}#{name}.{seen[name]}",
                title=title,
                text=text,
                readers=document.readers,
                sources=document.sources,
                group=document.id,
                place=place,
                labels=labels(document.category, document.tags),
                links=tuple(dict.fromkeys(_entered(links, graph))),
                data=data,
            )
        first += len(parent.children)


def _extracted(text: str, findings: Findings | None) -> Iterator[Link]:
    if findings:
        words = f" {normal(text)} "
        here = {entity.name for entity in findings.entities if f" {normal(entity.name)} " in words}
        yield from (Link(normal(one.name), ENTITY + one.type) for one in findings.entities if one.name in here)
        for one in findings.relations:
            if one.subject in here or one.object in here:
                yield Link(normal(one.subject), RELATION + one.type, normal(one.object))


def _entered(links: Sequence[Link], graph: Graph) -> Iterator[Link]:
    for link in links:
        name, target = graph.node(link.name), graph.node(link.target)
        if name and (target or not link.target):
            yield Link(name, link.kind, target)
