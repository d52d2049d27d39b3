"""How the adapters fare, stored so that a command beside the bot can show it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from hubbub.kernel import Agent
from hubbub.plugins.common.spans import DAY
from hubbub.schemas import AdapterHealth, AdapterStatus, AdapterWatch, Batch, Clock, Invalid, Refusal, Store, Table

MAX_REFUSALS = 200
REPEAT_SECONDS = 5  # the same status is not stored again sooner

REFUSED = Table("inbox", "refused", tuple[Refusal, ...])  # one record
HEALTH = Table("inbox", "health", AdapterHealth)  # (adapter,)


@dataclass(frozen=True)
class StoredWatch(AdapterWatch):
    agents: Sequence[Agent]
    store: Store
    clock: Clock
    _stored: dict[str, AdapterHealth] = field(default_factory=dict, init=False)

    async def hear(self, subject: str, status: AdapterStatus) -> None:
        adapter, now = subject.split(".")[1], self.clock.now()
        last = self._stored.get(adapter)
        known = last and now - last.time < REPEAT_SECONDS and replace(status, id=last.status.id) == last.status
        if not known and any(adapter in agent.plugins for agent in self.agents):
            self._stored[adapter], batch = AdapterHealth(status=status, time=now), Batch()
            batch.put(HEALTH, (adapter,), self._stored[adapter])
            await self.store.commit(batch, durable=False)

    async def health(self) -> Mapping[str, AdapterHealth]:
        return {stored.key[0]: stored.value for stored in await self.store.scan(HEALTH, limit=1000)}

    async def note(self, _: str, letter: Invalid) -> None:
        """A dead letter's payload is people's content that names no owner, so only its reason is kept."""
        others = [old for old in await self.refusals() if (old.subject, old.reason) != (letter.subject, letter.reason)]
        newest = Refusal(subject=letter.subject, reason=letter.reason, time=self.clock.now())
        batch = Batch()
        batch.put(REFUSED, ("all",), (*others, newest)[-MAX_REFUSALS:])
        await self.store.commit(batch, durable=False)

    async def refusals(self) -> Sequence[Refusal]:
        found = await self.store.get(REFUSED, ("all",))
        return [refusal for refusal in found.value if refusal.time > self.clock.now() - 7 * DAY] if found else []
