"""`Memory`: scoped facts, for a program that has no agent."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

import hubbub.schemas as schemas
from hubbub.contrib.library.arguments import check
from hubbub.contrib.library.standalone import Standalone, as_count, as_id, as_text
from hubbub.schemas import Audience, Batch, Fact, Provenance, Scope, Store

T = TypeVar("T")


class Memory(Standalone):
    """Each method names where it happens: in a group `chat`, or else in private with a `user`.

    With neither, it is the agent's own memory, which is read everywhere. Both are `adapter:id`; a bare
    name stands for `library:name`, as an `Agent`'s sender does.
    """

    _plugin = "memory"
    _services = (schemas.Memory, Store)

    def add(self, text: str, *, user: str | None = None, chat: str | None = None, pinned: bool = False) -> Fact:
        provenance, text = Provenance(self._scope(user, chat), _sources(user)), as_text("text", text)
        author = user.rpartition(":")[2] if user and chat else ""
        return self._write(lambda memory, batch: memory.add(batch, text, provenance, author=author, pinned=pinned))

    def search(self, query: str, *, user: str | None = None, chat: str | None = None, top: int = 5) -> Sequence[Fact]:
        """The relevant ones, best first."""
        audience, query, top = self._audience(user, chat), as_text("query", query), as_count("top", top)
        return self._use(lambda memory: memory.search(query, audience, limit=top))

    def newest(
        self, *, user: str | None = None, chat: str | None = None, limit: int = 50, offset: int = 0
    ) -> Sequence[Fact]:
        audience, limit, offset = self._audience(user, chat), as_count("limit", limit), as_count("offset", offset)
        return self._use(lambda memory: memory.newest(audience, limit=limit, offset=offset))

    def update(self, fact: Fact, text: str) -> Fact:
        fact, text = _fact(fact), as_text("text", text)
        return self._write(lambda memory, batch: memory.update(batch, fact, text))

    def delete(self, fact: Fact) -> None:
        fact = _fact(fact)
        self._write(lambda memory, batch: memory.delete(batch, fact))

    def forget(self, user: str) -> int:
        """Erase the memories that came from a user, in every scope, and count them."""
        name = as_id("user", user)
        return self._use(lambda memory: memory.erase(name))

    def _use(self, work: Callable[[schemas.Memory], Awaitable[T]]) -> T:
        return self._call(work, schemas.Memory)

    def _write(self, stage: Callable[[schemas.Memory, Batch], Awaitable[T]]) -> T:
        async def write(memory: schemas.Memory, store: Store) -> T:
            result = await stage(memory, batch := Batch())
            await store.commit(batch)
            return result

        return self._call(write, schemas.Memory, Store)

    def _scope(self, user: str | None, chat: str | None) -> Scope:
        if chat is not None:
            return Scope("chat", as_id("chat", chat))
        return Scope("agent", self._agent.id) if user is None else Scope("user", as_id("user", user))

    def _audience(self, user: str | None, chat: str | None) -> Audience:
        return Audience(frozenset({self._scope(user, chat), self._scope(None, None)}))


def _sources(user: str | None) -> tuple[str, ...]:
    return () if user is None else (as_id("user", user),)


def _fact(given: Fact) -> Fact:
    check("fact", given or "", Fact, "a Fact, as `add`, `search` and `newest` give")
    return given
