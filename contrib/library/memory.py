"""`Memory`: scoped facts, for a program that has no agent."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

import hubbub.schemas as schemas
from hubbub.contrib.library.arguments import check
from hubbub.contrib.library.standalone import Standalone, as_count, as_id, as_text
from hubbub.schemas import Audience, Batch, Fact, InputError, Provenance, Scope, Store

T = TypeVar("T")


class Memory(Standalone):
    """Each method names where it happens: in a group `chat`, or else in private with a `user`.

    With neither, it is the agent's own memory, which is read everywhere. Both are `adapter:id`; a bare
    name stands for `library:name`, as an `Agent`'s sender does. A `Fact` knows where it is, but its id alone
    reaches only what could be recalled there.
    """

    _plugin = "memory"
    _services = (schemas.Memory, Store)

    def add(self, text: str, *, user: str | None = None, chat: str | None = None, pinned: bool = False) -> Fact:
        check("pinned", pinned, bool, "True or False")
        provenance, text = Provenance(self._scope(user, chat), _sources(user)), as_text("text", text)
        author = user.rpartition(":")[2] if user and chat else ""
        return self._write(
            lambda memory, batch: memory.add(batch, text, provenance, author=author, pinned=bool(pinned))
        )

    def search(self, query: str, *, user: str | None = None, chat: str | None = None, top: int = 5) -> Sequence[Fact]:
        """The relevant ones, best first."""
        audience, query, top = self._audience(user, chat), as_text("query", query), as_count("top", top)
        return self._use(lambda memory: memory.search(query, audience, limit=top))

    def newest(
        self, *, user: str | None = None, chat: str | None = None, limit: int = 50, offset: int = 0
    ) -> Sequence[Fact]:
        audience, limit, offset = self._audience(user, chat), as_count("limit", limit), as_count("offset", offset)
        return self._use(lambda memory: memory.newest(audience, limit=limit, offset=offset))

    def get(self, fact_id: str, *, user: str | None = None, chat: str | None = None) -> Fact | None:
        return self._current(as_text("fact_id", fact_id), user, chat)

    def update(self, fact: Fact | str, text: str, *, user: str | None = None, chat: str | None = None) -> Fact:
        """It keeps its id and its place."""
        text = as_text("text", text)
        if not (found := self._current(fact, user, chat)):
            raise InputError("fact: there is no such memory here. With an id, name its `user` or `chat` too.")
        return self._write(lambda memory, batch: memory.update(batch, found, text))

    def delete(self, fact: Fact | str, *, user: str | None = None, chat: str | None = None) -> bool:
        """False if there is none."""
        if found := self._current(fact, user, chat):
            self._write(lambda memory, batch: memory.delete(batch, found))
        return bool(found)

    def forget(self, user: str) -> int:
        """Erase the memories that came from a user, in every scope, and count them."""
        name = as_id("user", user)
        return self._use(lambda memory: memory.erase(name))

    def _current(self, fact: Fact | str, user: str | None, chat: str | None) -> Fact | None:
        if not isinstance(fact, Fact | str):
            raise InputError(f"fact: {fact!r} should be a Fact or its id.")
        audience, fact_id = self._audience(user, chat), fact if isinstance(fact, str) else fact.id
        if isinstance(fact, Fact) and user is None and chat is None:
            audience = Audience(frozenset({fact.provenance.scope}))
        return self._use(lambda memory: memory.get(fact_id, audience))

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
