"""The graph of services and tasks, and the part of it that a command needs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count

from hubbub.kernel.compose import Composition, Member
from hubbub.kernel.identity import Role
from hubbub.kernel.supervisor import Node, Slot
from hubbub.schemas import Bus, InputError


@dataclass(frozen=True)
class Making:
    """All that goes into a part. While this stays equal from one config to the next, the part keeps running."""

    member: Member = field(compare=False)
    written: object
    given: object
    extensions_of: str | None = None
    """The agent whose extensions it holds."""
    oversees: bool = False
    """It has the `App`, and so may call on any service."""


@dataclass
class Graph:
    composition: Composition
    bus: Node
    services: dict[Node, tuple[Member, tuple[type, ...]]] = field(default_factory=dict)
    subscribers: list[Node] = field(default_factory=list)
    tasks: dict[Node, bool] = field(default_factory=dict)
    """Each with whether it runs under every command."""
    facing_out: list[Node] = field(default_factory=list)
    """The services, tasks and subscribers of the gateway's plugins."""
    drives: dict[Node, list[str]] = field(default_factory=dict)
    """The agents whose extensions a node calls."""
    extension_needs: dict[str, list[Node]] = field(default_factory=dict)
    """By agent: its subscribers, and the services that its extensions use."""
    makings: dict[Node, Making] = field(default_factory=dict)
    extension_makings: dict[str, list[Making]] = field(default_factory=dict)
    slots: Mapping[tuple[str, int], Slot] = field(default_factory=dict)
    """Those of the running graph, for the nodes that stand for the same parts."""
    named: dict[tuple[str, int], Slot] = field(default_factory=dict)

    def node(self, label: str) -> Node:
        key = next(key for rank in count() if (key := (label, rank)) not in self.named)
        return Node(label, slot=self.named.setdefault(key, self.slots.get(key) or Slot()))

    def providers(self, kind: type, agent: str | None) -> list[Node]:
        """An agent sees the services of the plugins that it lists; the process, those that it shares."""
        if kind is Bus:
            return [self.bus]
        return [
            node
            for node, (member, provided) in self.services.items()
            if kind in provided and (agent in self.agents_of(member) if agent else member.agent is None)
        ]

    def provided_by(self, member: Member) -> frozenset[type]:
        return frozenset(kind for other, kinds in self.services.values() if other is member for kind in kinds)

    def shared_by_all(self, kind: type) -> list[Node]:
        """Empty if two agents see different providers."""
        seen = {tuple(found) for agent in self.composition.agents if (found := self.providers(kind, agent))}
        return [node for node in seen.pop() if node in self.providers(kind, None)] if len(seen) == 1 else []

    def sole(self, found: list[Node], kind: type, path: str) -> Node:
        """The one provider that a command needs."""
        if len(found) == 1:
            return found[0]
        if found:
            rivals = " and ".join(f"`{self.services[node][0].name}`" for node in found)
            raise InputError(f"{path}: this needs one {kind.__name__}, but {rivals} each provide one. Keep one.")
        remedy = "Enable a plugin that does, or take it out of `without`; `hubbub plugins` lists them."
        raise InputError(f"{path}: this needs one {kind.__name__}, and nothing here provides one. {remedy}")

    def agents_of(self, member: Member) -> list[str]:
        members = self.composition.members
        return [name for name in self.composition.agents if member in (*members[None], *members[name])]

    def everything(self, role: Role = "all") -> list[Node]:
        """A worker keeps the services of the gateway's plugins, on which tools and prompt sections may draw."""
        if role == "gateway":
            overseen = self.services if any(self.makings[node].oversees for node in self.facing_out) else ()
            return self._users_last([self.bus, *overseen, *self.facing_out])
        idle = {*self.facing_out} if role == "worker" else set()
        active = [node for node in (*self.subscribers, *self.tasks) if node not in idle]
        return self._users_last([self.bus, *self.services, *active])

    def enough_for(self, roots: list[Node]) -> list[Node]:
        chosen: list[Node] = []
        while len(grown := _in_order(roots, {})) > len(chosen):
            chosen = grown
            agents = [agent for node in chosen for agent in self.drives.get(node, ())]
            roots = chosen + [node for agent in agents for node in self.extension_needs.get(agent, ())]
        tasks = [node for node, always in self.tasks.items() if always and {*node.requires} <= {*chosen}]
        return self._users_last(chosen + tasks)

    def _users_last(self, nodes: list[Node]) -> list[Node]:
        """What extensions use outlives whatever calls them, unless it needs such a caller itself."""
        used = {self.bus}.union(*self.extension_needs.values())
        first = [node for node in nodes if node in used and not any(map(self.drives.get, _in_order([node], {})))]
        return _in_order(first + nodes, {})


def _in_order(roots: Iterable[Node], seen: dict[Node, None]) -> list[Node]:
    """Each node after all that it requires, and otherwise as given."""
    for node in roots:
        if node not in seen:
            _in_order(node.earlier, seen)
            seen[node] = None
    return list(seen)
