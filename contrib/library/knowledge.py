"""`Knowledge`: documents and search, for a program that has no agent."""

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import hubbub.schemas as schemas
from hubbub.contrib.library.arguments import check
from hubbub.contrib.library.standalone import Standalone, as_count, as_id, as_text
from hubbub.schemas import OPERATOR, Audience, Document, Ingested, InputError, Passage, Scope

T = TypeVar("T")

Names = str | Sequence[str]


class Knowledge(Standalone):
    """A document is for everyone, unless it names `chats`, `users` or `roles`. Ids are written as for `Memory`."""

    _plugin = "knowledge"
    _services = (schemas.Knowledge,)

    def add(
        self,
        title: str,
        content: str,
        *,
        document_id: str | None = None,
        category: str = "",
        tags: Names = (),
        metadata: Mapping[str, Any] | None = None,
        chats: Names = (),
        users: Names = (),
        roles: Names = (),
        everyone: bool = False,
    ) -> Document:
        """It replaces the document that has `document_id`, whose readers stay unless it names others or `everyone`."""
        check("document_id", document_id, str, "text")
        check("metadata", metadata, Mapping, "a dict")
        title, content, filing = as_text("title", title), as_text("content", content), _filing(category, tags)
        filing |= {"document_id": document_id, "metadata": metadata}
        readers = self._readers(_scopes(chats, users, roles), everyone)
        return self._use(lambda base: base.add(title, content, readers=readers, **filing))

    def add_files(
        self,
        *paths: str | os.PathLike[str],
        category: str = "",
        tags: Names = (),
        chats: Names = (),
        users: Names = (),
        roles: Names = (),
        everyone: bool = False,
        prune: bool = False,
    ) -> Sequence[Ingested]:
        """Files and folders. A bad file raises nothing: its result has an `error`."""
        for path in paths:
            check("paths", path or 0, str | os.PathLike, "a file or a folder")
        places, filing = [Path(path).expanduser() for path in paths], _filing(category, tags)
        readers = self._readers(_scopes(chats, users, roles), everyone)
        return self._use(lambda base: base.add_files(places, readers=readers, prune=prune, **filing))

    def search(
        self,
        query: str,
        *,
        top: int = 5,
        category: str = "",
        tags: Names = (),
        threshold: float = 0.0,
        max_tokens: int | None = None,
        chat: str | None = None,
        user: str | None = None,
        roles: Names = (),
    ) -> Sequence[Passage]:
        """The best passage of each document, as a group `chat` may read them, or else a `user` with `roles`.

        With none of the three, it finds only what is for everyone.
        """
        if not isinstance(threshold, int | float) or not 0 <= threshold <= 1:
            raise InputError(f"threshold: {threshold!r} should be a number from 0 to 1.")
        scopes = _scopes((), () if user is None else user, roles) if chat is None else _scopes(chat, (), ())
        audience, query = Audience(frozenset({*scopes, Scope("agent", self._agent.id)})), as_text("query", query)
        limits = {"top": as_count("top", top), "max_tokens": max_tokens and as_count("max_tokens", max_tokens)}
        wanted: dict[str, Any] = _filing(category, tags) | limits | {"threshold": threshold}
        return self._use(lambda base: base.search(query, audience, **wanted))

    def documents(
        self, *, category: str = "", limit: int = 50, offset: int = 0, deleted: bool = False
    ) -> Sequence[Document]:
        """Whoever may read them, like the methods below."""
        category, limit, offset = as_text("category", category), as_count("limit", limit), as_count("offset", offset)
        return self._use(
            lambda base: base.documents(OPERATOR, category=category, limit=limit, offset=offset, deleted=deleted)
        )

    def document(self, document_id: str) -> Document | None:
        """All but its text, such as the metadata behind a passage."""
        found = self._use(lambda base: base.read(as_text("document_id", document_id), OPERATOR))
        return found[0] if found else None

    def read(self, document_id: str) -> str | None:
        found = self._use(lambda base: base.read(as_text("document_id", document_id), OPERATOR))
        return found[1] if found else None

    def delete(self, document_id: str, *, hard: bool = False) -> bool:
        """False if there is none. Unless `hard`, it can be restored."""
        return self._use(lambda base: base.delete(as_text("document_id", document_id), OPERATOR, hard=hard))

    def restore(self, document_id: str) -> bool:
        return self._use(lambda base: base.restore(as_text("document_id", document_id), OPERATOR))

    def _readers(self, named: list[Scope], everyone: bool) -> list[Scope]:
        if everyone and named:
            raise InputError("`everyone` does not go with `chats`, `users` or `roles`.")
        return [Scope("agent", self._agent.id)] if everyone else named

    def _use(self, work: Callable[[schemas.Knowledge], Awaitable[T]]) -> T:
        return self._call(work, schemas.Knowledge)


def _filing(category: str, tags: Names) -> dict[str, Any]:
    return {"category": as_text("category", category), "tags": _texts("tags", tags)}


def _scopes(chats: Names, users: Names, roles: Names) -> list[Scope]:
    return [
        *(Scope("chat", as_id("chats", name)) for name in _texts("chats", chats)),
        *(Scope("user", as_id("users", name)) for name in _texts("users", users)),
        *(Scope("role", name) for name in _texts("roles", roles)),
    ]


def _texts(name: str, given: Names) -> list[str]:
    if not isinstance(given, str | list | tuple | set | frozenset):
        raise InputError(f"{name}: {given!r} should be text, or a list of it.")
    return [as_text(name, one) for one in ([given] if isinstance(given, str) else given)]
