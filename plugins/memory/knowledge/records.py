"""How documents lie in the store."""

import hashlib

import msgspec

from hubbub.schemas import Audience, Document, Log, Namespace, Provenance, Scope, Table, Value


class Card(Value, frozen=True):
    document: Document
    digest: str
    """Of its text."""
    extracted: str = ""
    """Under which contract and chunk sizes a model has read all of it."""

    @property
    def provenance(self) -> Provenance:
        """The store keeps one scope for a record, so `is_for` decides who reads a document."""
        return Provenance(self.document.readers[0], self.document.sources)

    def is_for(self, audience: Audience) -> bool:
        return any(map(audience.may_read, self.document.readers))


class Entity(Value, frozen=True):
    name: str
    type: str


class Relation(Value, frozen=True):
    subject: str
    type: str
    object: str


class Findings(Value, frozen=True):
    """What a model found in one parent chunk."""

    edition: str
    entities: tuple[Entity, ...] = ()
    relations: tuple[Relation, ...] = ()


class Change(Value, frozen=True):
    id: str
    documents: tuple[str, ...]


NAMESPACE = Namespace("knowledge")
CARDS = Table("knowledge", "cards", Card, personal=True)  # (agent, document)
TEXTS = Table("knowledge", "texts", str, personal=True)  # (agent, document)
FINDINGS = Table("knowledge", "findings", Findings, personal=True)  # (agent, document, the chunk's digest)
READERS = Table("knowledge", "readers", tuple[Scope, ...])  # (agent, *a path's parts): those last named for it
CHANGES = Log("knowledge", "changes", Change)  # (agent,): what an index follows


def digest(*parts: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(parts, order="deterministic"), digest_size=8).hexdigest()
