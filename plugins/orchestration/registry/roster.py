"""The `Registry`. Each process keeps a card for each of its agents in the store, and rewrites it as its heartbeat."""

import socket
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version

import trio
from msgspec.structs import replace

from hubbub.kernel import Agent, ByAgent, Instance, suggestion
from hubbub.plugins.common.spans import DAY
from hubbub.plugins.orchestration.registry.settings import Config
from hubbub.plugins.orchestration.registry.text import TEXT
from hubbub.schemas import (
    Action,
    Actions,
    AgentCard,
    Batch,
    Clock,
    InputError,
    Namespace,
    Store,
    StoreError,
    Table,
    new_id,
)

KEEP_SECONDS = 7 * DAY
SETTLE_SECONDS = 1  # between two writes, however often the load changes
MAX_CARDS = 10_000

NAMESPACE = Namespace("registry")
CARDS = Table("registry", "cards", AgentCard)  # (agent, process)


def merged(cards: Sequence[AgentCard], heard_since: float) -> AgentCard:
    """One agent as all its processes show it. The last to be heard describes it."""
    alive = [card for card in cards if card.status != "offline" and (card.last_heartbeat or 0) > heard_since]
    return replace(
        max(alive or cards, key=lambda card: card.last_heartbeat or 0),
        status="online" if any(card.status == "online" for card in alive) else "busy" if alive else "offline",
        running=sum(card.running for card in alive),
        processes=len(alive),
    )


@dataclass
class Roster:
    config: Config
    instance: Instance
    everyone: Sequence[Agent]
    providers: ByAgent[Actions]
    store: Store
    clock: Clock

    def __post_init__(self) -> None:
        self.own = {agent.id: agent for agent in self.everyone}
        self.actions = {agent.id: _by_name(agent, self.providers[agent.id]) for agent in self.everyone}
        self._cards = {agent.id: self._card(agent) for agent in self.everyone}
        self._running, self._process, self._changed = Counter[str](), new_id(), trio.Event()
        names = [agent.name for agent in self.everyone]
        for name in self.config.agents.keys() - {*names} if self.instance.serving else ():
            advice = suggestion(name, names)
            self.instance.log.warning(
                "[plugins.%s.agents] names `%s`, no agent here. %s", self.instance.name, name, advice
            )

    async def agents(self, capability: str | None = None) -> Sequence[AgentCard]:
        found = defaultdict[str, list[AgentCard]](list)
        for stored in await self.store.scan(CARDS, limit=MAX_CARDS):
            found[stored.key[0]].append(stored.value)
        since = self.clock.now() - self.config.offline_seconds
        cards = {agent: merged(each, since) for agent, each in found.items()}
        for agent, own in self._cards.items():  # the config is newer than what a stopped process left
            if agent not in cards or cards[agent].status == "offline":
                cards[agent] = replace(own, last_heartbeat=cards.get(agent, own).last_heartbeat)
        able = (card for card in cards.values() if capability is None or card.action(capability))
        return sorted(able, key=lambda card: card.name)

    async def agent(self, name: str) -> AgentCard | None:
        cards = await self.agents()
        return ({card.id: card for card in cards} | {card.name: card for card in cards}).get(name)

    def room(self, agent: str) -> int:
        return self.config.of(self.own[agent].name).max_concurrent - self._running[agent]

    @contextmanager
    def slot(self, agent: str) -> Iterator[None]:
        self._running[agent] += 1
        self._changed.set()
        try:
            yield
        finally:
            self._running[agent] -= 1
            self._changed.set()

    async def beat(self) -> None:
        await self._clear_stale()
        try:
            while True:
                self._changed = trio.Event()
                await self._publish(online=True)
                with trio.move_on_after(self.config.heartbeat_seconds):
                    await trio.sleep(SETTLE_SECONDS)
                    await self._changed.wait()
        finally:
            with trio.move_on_after(2, shield=True), suppress(StoreError):
                await self._publish(online=False)

    async def _publish(self, *, online: bool) -> None:
        batch, now = Batch(), self.clock.now()
        for agent, card in self._cards.items():
            card = replace(card, running=self._running[agent], last_heartbeat=now)
            card = replace(card, status="online" if self.room(agent) > 0 else "busy") if online else card
            batch.put(CARDS, (agent, self._process), card, expires=now + KEEP_SECONDS)
        await self.store.commit(batch, durable=False)

    async def _clear_stale(self) -> None:
        batch, since = Batch(), self.clock.now() - self.config.offline_seconds
        for stored in await self.store.scan(CARDS, limit=MAX_CARDS):
            if stored.key[0] in self.own and merged([stored.value], since).status == "offline":
                batch.delete(CARDS, stored.key)
        await self.store.commit(batch, durable=False)

    def _card(self, agent: Agent) -> AgentCard:
        listing = self.config.of(agent.name)
        return AgentCard(
            name=agent.name,
            id=agent.id,
            version=listing.version or version("hubbub"),
            capabilities=(*(action.spec for action in self.actions[agent.id].values()), TEXT),
            endpoint=listing.endpoint or f"hubbub://{socket.gethostname()}/{agent.id}",
        )


def _by_name(agent: Agent, providers: Sequence[Actions]) -> dict[str, Action]:
    actions: dict[str, Action] = {}
    for action in (action for provider in providers for action in provider.actions()):
        if actions.setdefault(name := action.spec.name, action) is not action:
            raise InputError(f"agents.{agent.name}.plugins: two of them have an action `{name}`. Leave one out.")
    return actions
