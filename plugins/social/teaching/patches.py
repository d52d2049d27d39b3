"""The stored patches, which are laid over the character's file in the order of their numbers."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import reduce

from msgspec.structs import replace

from hubbub.kernel import Agent
from hubbub.plugins.social.common import scan_all
from hubbub.plugins.social.teaching.edits import Edit, applied
from hubbub.schemas import (
    ABSENT,
    OPERATOR,
    Batch,
    Character,
    Clock,
    Conflict,
    Disclosing,
    Erasable,
    Namespace,
    Phrase,
    Provenance,
    Scope,
    Store,
    Table,
    Tutor,
    Value,
)

TAUGHT = Phrase("Changes to my character that you taught: {numbers}.", "你教给我的角色改动：{numbers}。")


class Patch(Value, frozen=True, kw_only=True):
    number: int
    """The version that it made."""
    teachers: tuple[str, ...]
    time: float
    turn_id: str
    edits: tuple[Edit, ...]
    undone: bool = False


NAMESPACE = Namespace("teaching")
PATCHES = Table("teaching", "patches", Patch, personal=True)  # (agent, number)
VERSION = Table("teaching", "version", int)  # (agent,): rises with each patch, undoing and erasure


@dataclass
class Patches:
    agent: Agent
    store: Store
    clock: Clock
    _known: tuple[int, Sequence[Patch]] = (0, ())

    async def read(self) -> tuple[int, Sequence[Patch]]:
        """The version, and every patch."""
        head = await self.store.get(VERSION, (self.agent.id,))
        if head and head.value != self._known[0]:
            found = await scan_all(self.store, PATCHES, (self.agent.id,), OPERATOR)
            self._known = head.value, [stored.value for stored in found]
        return self._known

    async def add(self, teachers: Sequence[str], turn_id: str, edits: Sequence[Edit], on: int) -> Patch | None:
        """None if the version is no longer `on`, against which the edits were checked."""
        version, batch = await self._next()
        patch = Patch(
            number=version, teachers=tuple(teachers), time=self.clock.now(), turn_id=turn_id, edits=tuple(edits)
        )
        self._put(batch, patch)
        with suppress(Conflict):
            if version == on + 1:
                await self.store.commit(batch)
                return patch
        return None

    async def mark(self, batch: Batch, number: int, *, undone: bool) -> None:
        """In its command's batch, or a crash would have the same command undo a second patch."""
        batch.extend((await self._next())[1])
        for patch in (await self.read())[1]:
            if patch.number == number:
                self._put(batch, replace(patch, undone=undone))

    async def erase(self, user: str) -> int:
        count = await self.store.erase(PATCHES, (self.agent.id,), user)
        while count:
            with suppress(Conflict):
                await self.store.commit((await self._next())[1])
                break
        return count

    async def _next(self) -> tuple[int, Batch]:
        head, batch = await self.store.get(VERSION, key := (self.agent.id,)), Batch()
        batch.expect(VERSION, key, head.version if head else ABSENT)
        batch.put(VERSION, key, version := (head.value if head else 0) + 1)
        return version, batch

    def _put(self, batch: Batch, patch: Patch) -> None:
        """A lesson is meant for every chat, wherever it was given."""
        provenance = Provenance(Scope("agent", self.agent.id), patch.teachers)
        batch.put(PATCHES, (self.agent.id, f"{patch.number:09}"), patch, provenance=provenance)


@asynccontextmanager
async def open_patches(agent: Agent, store: Store, clock: Clock) -> AsyncIterator[Patches]:
    await store.open(NAMESPACE)
    yield Patches(agent, store, clock)


@dataclass(frozen=True)
class Taught(Tutor, Erasable, Disclosing):
    patches: Patches

    async def amend(self, character: Character) -> tuple[Character, int]:
        version, patches = await self.patches.read()
        edits = (edit for patch in patches if not patch.undone for edit in patch.edits)
        return reduce(applied, edits, character), version

    async def disclose(self, user: str) -> Phrase | None:
        numbers = [f"#{patch.number}" for patch in (await self.patches.read())[1] if user in patch.teachers]
        return TAUGHT.format(numbers=", ".join(numbers)) if numbers else None

    async def erase(self, user: str) -> int:
        return await self.patches.erase(user)
