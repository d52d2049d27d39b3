"""The index, which finds what the store holds by its words, its meaning or the names in it."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from hubbub.schemas.batch import Key
from hubbub.schemas.errors import HubbubError
from hubbub.schemas.events import Value
from hubbub.schemas.scopes import Audience, Scope

Vector = bytes
"""Little-endian 32-bit floats, of length 1 as a vector."""


class IndexUnavailable(HubbubError):
    """The index cannot be read or written. The store still has everything."""


class EmbeddingError(HubbubError):
    """An embedding or reranking model failed. Searching goes on without it."""


class Link(Value, frozen=True):
    """An edge from an entry to a name. Names are compared exactly, so their owner normalises them."""

    name: str
    kind: str
    target: str = ""
    """With one, the entry states the relation `kind` from `name` to this other name."""


class Entry(Value, frozen=True, kw_only=True):
    id: str
    text: str
    title: str = ""
    """Searched with the text, and weighs more."""
    readers: tuple[Scope, ...]
    """An audience that has any of these may read it."""
    sources: tuple[str, ...] = ()
    """The users whom it came from."""
    group: str = ""
    """What it is part of, such as a document."""
    place: int = 0
    """Its place in its group. Places may have gaps."""
    time: float = 0.0
    labels: tuple[str, ...] = ()
    links: tuple[Link, ...] = ()
    data: bytes = b""
    """Its owner's, and never searched."""

    @property
    def passage(self) -> str:
        """What its vector stands for."""
        return f"{self.title}\n{self.text}" if self.title else self.text


class Where(Value, frozen=True):
    """Which entries a read sees. It applies before any ranking or limit."""

    audience: Audience
    labels: tuple[str, ...] = ()
    """An entry needs all of them."""
    since: float | None = None
    until: float | None = None
    """Left out, where `since` is included."""


class Hit(Value, frozen=True):
    entry: Entry
    score: float


class Index(Protocol):
    """It holds nothing that its users cannot put there again from the store.

    A collection is named by a key that starts with its plugin's name, and needs no making. Collections are
    cheap, so each chat may have one, and a collection's scores depend on no other.
    """

    @property
    def name(self) -> str:
        """Of its plugin instance."""

    def terms(self, text: str) -> Sequence[str]:
        """A text's words as they are matched, in order: folded, stemmed, and without stop words."""

    async def write(
        self,
        collection: Key,
        entries: Sequence[Entry] = (),
        *,
        delete: Sequence[str] = (),
        delete_groups: Sequence[str] = (),
        marks: Mapping[str, str] | None = None,
    ) -> None:
        """Delete, then put entries by id, then set marks: all or nothing. An empty mark is removed.

        An entry that is put with the title and text that its id had before this call keeps its vector.
        """

    async def marks(self, collection: Key) -> Mapping[str, str]:
        """The writer's notes of how far it has come. A new or lost index has none."""

    async def drop(self, prefix: Key) -> None:
        """Delete the collections under `prefix`, with their marks."""

    async def erase(self, prefix: Key, user: str) -> int:
        """Delete what came from `user` in the collections under `prefix`, leave no trace of it, and count it."""

    async def count(self, collection: Key, where: Where) -> int: ...

    async def get(self, collection: Key, ids: Sequence[str], where: Where) -> Sequence[Entry]:
        """Those that exist, in the order asked."""

    async def browse(
        self, collection: Key, where: Where, *, group: str | None = None, after: Entry | None = None, limit: int = 100
    ) -> Sequence[Entry]:
        """In the order of group, place and id. Pass the last one as `after` for the next page."""

    async def around(
        self, collection: Key, entries: Sequence[Entry], distance: int, where: Where
    ) -> Sequence[Sequence[Entry]]:
        """For each entry: up to `distance` of its group before it, itself, and as many after it."""

    async def match(self, collection: Key, query: str, where: Where, limit: int) -> Sequence[Hit]:
        """Entries with any of the query's words, best first, by BM25. Scores are positive; no text is syntax."""

    async def rarity(self, collection: Key, terms: Sequence[str]) -> Mapping[str, float]:
        """BM25's inverse document frequency, for each of these `terms` that any entry has."""

    async def shared(self, collection: Key, terms: Sequence[str], ids: Sequence[str]) -> Mapping[str, frozenset[str]]:
        """For each of these entries that exists: which of the `terms` it has."""

    async def unembedded(self, collection: Key, model: str, limit: int) -> Sequence[Entry]:
        """Entries that have no vector from this model."""

    async def embed(self, collection: Key, model: str, vectors: Sequence[tuple[Entry, Vector]]) -> None:
        """Another model's vectors are dropped. An entry that has changed or gone meanwhile is passed over."""

    async def nearest(self, collection: Key, model: str, vector: Vector, where: Where, limit: int) -> Sequence[Hit]:
        """By cosine, best first. In a large collection it may miss a few."""

    async def similarity(self, collection: Key, model: str, vector: Vector, ids: Sequence[str]) -> Mapping[str, float]:
        """The cosine to each of these entries that has a vector from this model."""

    async def linked(
        self, collection: Key, names: Sequence[str], where: Where, *, kinds: Sequence[str] = (), limit: int = 20
    ) -> Mapping[str, Sequence[Entry]]:
        """For each name: the entries with a link from or to it, of any or these `kinds`.

        A name that has none is left out, and so is one with more than `limit`, which is too common to follow.
        """


class Embedder(Protocol):
    async def model(self) -> str:
        """Names its vectors: it changes whenever they would."""

    async def embed(self, texts: Sequence[str], *, query: bool = False) -> Sequence[Vector]:
        """One for each text, however many or long they are. Some models read a `query` differently."""


class Reranker(Protocol):
    async def rerank(self, query: str, texts: Sequence[str]) -> Sequence[float]:
        """How well each text answers the query, from 0 to 1."""
