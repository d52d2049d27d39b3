"""How memories lie in the store, and in the index."""

from dataclasses import dataclass
from typing import Any, Self

from hubbub.schemas import Entry, Fact, Key, Log, Namespace, Scope, Table, Value

PINNED = "pinned"

NAMESPACE = Namespace("memory")
FACTS = Table("memory", "facts", Fact, personal=True)  # (*place, id)
CHANGES = Table("memory", "changes", bool)  # (*place,): its version tells whether the index is behind
PLACES = Table("memory", "places", bool, personal=True)  # (agent, user, shelf, scope kind, scope id): added to
WITHDRAWN = Table("memory", "withdrawn", float)  # (agent, user): nothing is learned from what they said before this
SHOWN = Table("memory", "shown", tuple[float, ...])  # (user,): when /memory last wrote to them first
CURSORS = Table("memory", "cursors", int)  # (agent, job, adapter, chat, thread[, user]): how far the job has read


class Line(Value, frozen=True, kw_only=True, omit_defaults=False):
    """A message of a chat's history."""

    id: str | int
    sender: str
    name: str
    text: str
    time: float
    """0 if its day is not known."""


IMPORTED = Log("memory", "imported", Line, personal=True)  # (agent, chat)
DIGESTS = Table("memory", "digests", bool, personal=True)  # (agent, chat, an imported line's digest)


@dataclass(frozen=True)
class Place:
    """One agent's shelf within one scope. Each is a collection of its own, so no search ever sees another's."""

    agent: str
    shelf: str
    scope: Scope

    @classmethod
    def of(cls, agent: str, fact: Fact) -> Self:
        return cls(agent, fact.shelf, fact.provenance.scope)

    @classmethod
    def listed_at(cls, key: Key) -> Self:
        kind: Any
        agent, _, shelf, kind, name = key
        return cls(agent, shelf, Scope(kind, name))

    @property
    def key(self) -> Key:
        return self.agent, self.shelf, self.scope.kind, self.scope.id

    @property
    def collection(self) -> Key:
        return "memory", *self.key

    def listing(self, user: str) -> Key:
        return self.agent, user, *self.key[1:]


def entry_of(fact: Fact) -> Entry:
    return Entry(
        id=fact.id,
        title=fact.author,
        text=fact.text,
        readers=(fact.provenance.scope,),
        sources=fact.provenance.sources,
        time=fact.time,
        labels=(PINNED,) * fact.pinned,
    )
