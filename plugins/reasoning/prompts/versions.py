"""What `prompts` stores: the good versions of each file, so that the last one outlives a restart."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from hubbub.kernel import Agent
from hubbub.schemas import ABSENT, Batch, Capabilities, Clock, Conflict, Namespace, Store, Table, Value

KEPT = 20


class Version(Value, frozen=True, kw_only=True):
    number: int
    text: str
    time: float


NAMESPACE = Namespace("prompts")
FILES = Table("prompts", "files", tuple[Version, ...])  # (agent, path), the newest first
PLATFORMS = Table("prompts", "platforms", Capabilities)  # (adapter,)


@dataclass
class Versions:
    _agent: str
    _store: Store
    _clock: Clock
    _platforms: dict[str, Capabilities] = field(default_factory=dict)

    async def of(self, path: str, latest: str | None = None) -> tuple[Version, ...]:
        """The newest first. `latest` becomes a version, unless it is the newest already."""
        while True:
            stored = await self._store.get(FILES, key := (self._agent, path))
            known = stored.value if stored else ()
            if latest is None or (known and known[0].text == latest):
                return known
            new = Version(number=known[0].number + 1 if known else 1, text=latest, time=self._clock.now())
            batch = Batch()
            batch.expect(FILES, key, stored.version if stored else ABSENT)
            batch.put(FILES, key, known := (new, *known[: KEPT - 1]))
            with suppress(Conflict):  # a command beside the bot saw the edit too
                await self._store.commit(batch)
                return known

    async def capabilities(self, adapter: str, live: Capabilities | None) -> Capabilities:
        """Kept for commands, under which no adapter runs."""
        if live is None:
            stored = await self._store.get(PLATFORMS, (adapter,))
            return stored.value if stored else Capabilities()
        if self._platforms.get(adapter) != live:
            self._platforms[adapter], batch = live, Batch()
            batch.put(PLATFORMS, (adapter,), live)
            await self._store.commit(batch, durable=False)
        return live


@asynccontextmanager
async def open_versions(agent: Agent, store: Store, clock: Clock) -> AsyncIterator[Versions]:
    await store.open(NAMESPACE)
    yield Versions(agent.id, store, clock)
