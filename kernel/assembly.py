"""One version of the config, resolved into a graph; and what differs between two."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, TypeVar

from hubbub.kernel import logs
from hubbub.kernel.bus.connect import open_bus
from hubbub.kernel.catalog import Catalog
from hubbub.kernel.compose import Composer, Member
from hubbub.kernel.config import Config
from hubbub.kernel.extensions import Extensions
from hubbub.kernel.graph import Graph
from hubbub.kernel.identity import Agent, Instance, Role
from hubbub.kernel.isolation import Blueprint, Isolation
from hubbub.kernel.resolver import Resolver
from hubbub.kernel.supervisor import Node
from hubbub.kernel.wiring import Wiring
from hubbub.schemas import Clock, Draining, Store

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Launch:
    """What a process was started with, which no edit changes."""

    app: object
    serving: bool
    role: Role
    lazy: bool
    agent: str | None
    enable: Sequence[str]
    owners: Sequence[str]
    clock: Clock


@dataclass
class _Lineage:
    """What the versions of one config share."""

    current: "Assembly"
    variables: dict[str, set[str]] = field(default_factory=dict)
    """Those that each instance has read."""


class _Live(Sequence[T], Generic[T]):
    def __init__(self, items: Callable[[], Sequence[T]]) -> None:
        self._items = items

    def __getitem__(self, index: Any) -> Any:
        return self._items()[index]

    def __iter__(self) -> Iterator[T]:
        return iter(self._items())

    def __len__(self) -> int:
        return len(self._items())


class _Environment(Mapping[str, str]):
    def __init__(self, variables: Callable[[], Mapping[str, str]], read: set[str]) -> None:
        self._variables, self._read = variables, read

    def __getitem__(self, name: str) -> str:
        self._read.add(name)
        return self._variables()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables())

    def __len__(self) -> int:
        return len(self._variables())


class Assembly:
    """Making one changes nothing that runs. It raises `InputError` with every fault found."""

    def __init__(self, config: Config, catalog: Catalog, launch: Launch, running: "Assembly | None" = None) -> None:
        self.config, self.catalog, self.launch, self._installed = config, catalog, launch, False
        self._lineage: _Lineage = running._lineage if running else _Lineage(self)
        composition = Composer(config, catalog).compose(launch.agent, launch.enable, launch.owners)
        self.data_dir = config.folder / os.path.expanduser(config.document.hubbub.data_dir)
        bus = config.document.bus if launch.serving else None
        self._clustered = bool(bus and bus.url)
        if launch.role != "all" and not self._clustered:
            config.faults.add("bus", f"a {launch.role} meets the other processes on NATS. Set `url` in [bus].")
        if running:
            self.graph: Graph = Graph(composition, running.graph.bus, slots=running.graph.named)
        else:
            self.graph = Graph(composition, Node("bus", lambda _: open_bus(bus, config.folder, self.data_dir)))
        self._written: dict[str, Agent] = {name: replace(agent) for name, agent in composition.agents.items()}
        self.agents: dict[str, Agent] = {
            name: running.agents[name] if running and _same(agent, running._written.get(name)) else agent
            for name, agent in composition.agents.items()
        }
        extensions = {name: Extensions(agent) for name, agent in self.agents.items()}
        self._everyone, self._extensions = tuple(self.agents.values()), tuple(extensions.values())
        live: dict[type, Sequence[object]] = {
            Agent: _Live(lambda: self._now._everyone),
            Extensions: _Live(lambda: self._now._extensions),
        }
        self.isolation = Isolation(lambda: self._now._blueprint)
        given: dict[type, Sequence[object]] = {Isolation: [self.isolation], type(launch.app): [launch.app]}
        resolver = Resolver(
            self.graph, config.faults, launch.clock, extensions, self._instance, given, live, type(launch.app)
        )
        Wiring(resolver).wire()
        config.faults.check()
        composition.agents = self.agents
        self._blueprint = Blueprint(config, catalog, composition, launch.clock, self._instance, given)

    @property
    def _now(self) -> "Assembly":
        """A part that outlives its version of the config sees the present one."""
        return self._lineage.current if self._installed else self

    def _instance(self, **particular: Any) -> Instance:
        launch, read = self.launch, self._lineage.variables.setdefault(particular["name"], set())
        usual = partial(
            Instance,
            folder=self.config.folder,
            config_file=self.config.file,
            data_dir=self.data_dir,
            env=_Environment(lambda: self._now.config.env, read),
            serving=launch.serving,
            role=launch.role,
            clustered=self._clustered,
            lazy=launch.lazy or launch.role == "gateway",
        )
        return usual(**particular)

    def install(self) -> None:
        """Make it the version that running parts see."""
        self._lineage.current, self._installed = self, True
        logs.follow(self.config.document.hubbub.log_level, self.config.document.hubbub.log_format)
        for name, agent in self.agents.items():
            object.__setattr__(agent, "plugins", self._written[name].plugins)

    def nodes(self) -> list[Node]:
        return self.graph.everything(self.launch.role)

    def providing(self, kind: type) -> dict[Node, Member]:
        return {node: member for node, (member, kinds) in self.graph.services.items() if kind in kinds}

    def draining(self) -> list[Node]:
        return [*self.providing(Draining)]

    def stores(self) -> dict[str, object]:
        return {member.name: self.graph.makings[node].written for node, member in self.providing(Store).items()}

    def changed_since(self, running: "Assembly") -> set[Node]:
        """The parts to stop, to start or both: those made differently, and all that depend on them."""
        old, new, before = running.graph, self.graph, running.nodes()
        envs = running.config.env, self.config.env
        altered = {name for name in {*envs[0], *envs[1]} if envs[0].get(name) != envs[1].get(name)}
        changed = {*before} ^ {*(after := self.nodes())}
        for node in (node for node in after if node != new.bus):
            making = new.makings[node]
            if (
                making != old.makings.get(node)
                or altered & self._lineage.variables.get(making.member.name, set())
                or not changed.isdisjoint(node.requires)
                or ((of := making.extensions_of) and new.extension_makings.get(of) != old.extension_makings.get(of))
            ):
                changed.add(node)
        return changed

    def instances(self, nodes: Iterable[Node], other: "Assembly") -> tuple[str, ...]:
        """The names of those to which the nodes belong, here or there."""
        makings = other.graph.makings | self.graph.makings
        return tuple(sorted({makings[node].member.name for node in nodes}))


def _same(agent: Agent, other: Agent | None) -> bool:
    """Its list of plugins changes in place, so that a plugin can come or go without the others."""
    return other is not None and replace(agent, plugins=other.plugins) == other
