"""An agent's documents, each for the readers that it names."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol

from hubbub.schemas.events import Value
from hubbub.schemas.scopes import Audience, Scope


class Document(Value, frozen=True, kw_only=True, omit_defaults=False):
    """All that is known of a document but its text."""

    id: str
    title: str
    readers: tuple[Scope, ...]
    """An audience that has any of these may read it."""
    sources: tuple[str, ...] = ()
    """The users whom it came from."""
    category: str = ""
    tags: tuple[str, ...] = ()
    metadata: dict[str, Any] = {}  # noqa: RUF012 (msgspec copies it)
    origin: str = ""
    """The file that it was read from."""
    time: float = 0.0
    """When it was added, or last changed."""
    deleted: bool = False


class Reason(Value, frozen=True, omit_defaults=False):
    """One part of a score."""

    signal: str
    points: float
    detail: str


class Passage(Value, frozen=True, kw_only=True, omit_defaults=False):
    id: str
    """Its document's, like the title."""
    title: str
    text: str
    score: float
    """From 0 to 1."""
    section: str = ""
    page: int | None = None
    sources: tuple[str, ...] = ()
    explanation: tuple[Reason, ...] = ()
    """Its points add up to the score."""


class Ingested(Value, frozen=True, kw_only=True, omit_defaults=False):
    """What became of a file, or of one of its rows."""

    path: str
    status: Literal["added", "updated", "unchanged", "missing", "pruned", "skipped", "failed"]
    id: str | None = None
    note: str | None = None
    error: str | None = None


class Knowledge(Protocol):
    """To an audience, a document that it may not read does not exist. Bad input raises `InputError`."""

    async def add(
        self,
        title: str,
        text: str,
        *,
        document_id: str | None = None,
        readers: Sequence[Scope] = (),
        sources: Sequence[str] = (),
        category: str = "",
        tags: Sequence[str] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> Document:
        """With no `readers`, a new document is for wherever the agent is, and an old one keeps its own.

        It replaces whichever document has `document_id`, so never let a chat choose that.
        """

    async def add_files(
        self,
        paths: Sequence[Path],
        *,
        readers: Sequence[Scope] = (),
        category: str = "",
        tags: Sequence[str] = (),
        prune: bool = False,
    ) -> Sequence[Ingested]:
        """Files and folders. With `prune`, documents whose file or row has gone from them are deleted softly."""

    async def documents(
        self, audience: Audience, *, category: str = "", limit: int = 50, offset: int = 0, deleted: bool = False
    ) -> Sequence[Document]:
        """By id. With `deleted`, those that can be restored."""

    async def read(self, document_id: str, audience: Audience) -> tuple[Document, str] | None: ...

    async def search(
        self,
        query: str,
        audience: Audience,
        *,
        top: int = 5,
        category: str = "",
        tags: Sequence[str] = (),
        threshold: float = 0.0,
        per_document: int = 1,
        max_tokens: int | None = None,
    ) -> Sequence[Passage]:
        """Best first, from documents with all of `tags`."""

    async def delete(self, document_id: str, audience: Audience, *, hard: bool = False) -> bool:
        """False if there is none. Unless `hard`, it can be restored."""

    async def restore(self, document_id: str, audience: Audience) -> bool: ...

    async def refresh(self) -> None:
        """Wait until the index has every document, and every vector that the embedding model will give."""
