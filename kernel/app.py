"""The application: a config, resolved and ready to run."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from functools import partial
from pathlib import Path
from typing import Any

from hubbub.kernel.bus.broker import Broker
from hubbub.kernel.bus.connect import open_bus
from hubbub.kernel.catalog import Catalog
from hubbub.kernel.compose import Composer
from hubbub.kernel.config import load_config
from hubbub.kernel.extensions import Extensions
from hubbub.kernel.graph import Graph
from hubbub.kernel.identity import Agent, Instance, Role
from hubbub.kernel.isolation import Isolation, Substituting
from hubbub.kernel.supervisor import Node, Supervisor
from hubbub.kernel.wiring import Wiring
from hubbub.schemas import Clock, Draining, InputError


class _WallClock:
    now = staticmethod(time.time)


class App:
    """Making one reads the config and resolves the graph. It raises `InputError` with every fault found.

    Args:
        path: The config file. None: `plugins.toml` if there is one, or else the defaults.
        document: The config's tables, in place of the file's.
        amend: Changes the tables in place, before they are expanded and checked.
        serving: False for a command beside a running bot: a private bus and partition, and no recovery.
        role: With `serving`, run only the adapters of a `gateway` or the agents of a `worker`.
        lazy: Ask plugins to put off slow set-up, such as loading a model, until it is needed.
        agent: Compose this agent alone.
        enable: Instances to add to each agent.
        owners: Users to add to each agent's owners.
        plugins: Modules, or objects with hooks, by the name that the config may `use`.
        env: In place of the process's environment.
        clock: In place of the wall clock.
    """

    def __init__(
        self,
        path: str | Path | None = None,
        *,
        document: Mapping[str, Any] | None = None,
        amend: Callable[[dict[str, Any]], None] | None = None,
        serving: bool = True,
        role: Role = "all",
        lazy: bool = False,
        agent: str | None = None,
        enable: Sequence[str] = (),
        owners: Sequence[str] = (),
        plugins: Mapping[str, object] | None = None,
        env: Mapping[str, str] | None = None,
        clock: Clock | None = None,
    ) -> None:
        config = self._config = load_config(
            None if path is None else Path(path), env, check=False, document=document, amend=amend
        )
        catalog, clock = Catalog(config.folder, plugins or {}), clock or _WallClock()
        composition = Composer(config, catalog).compose(agent, enable, owners)
        data_dir = config.folder / os.path.expanduser(config.document.hubbub.data_dir)
        self._broker = Broker(config.document.bus, data_dir / "nats") if config.document.bus else None
        bus = config.document.bus if serving else None
        self._role, clustered = role, bool(bus and bus.url)
        if role != "all" and not clustered:
            config.faults.add("bus", f"a {role} meets the other processes on NATS. Set `url` in [bus].")
        self._graph = Graph(composition, Node("bus", lambda _: open_bus(bus, config.folder, data_dir)))
        instance = partial(
            Instance, folder=config.folder, config_file=config.file, data_dir=data_dir, env=config.env, serving=serving
        )
        instance = partial(instance, role=role, clustered=clustered, lazy=lazy or role == "gateway")
        extensions = {name: Extensions(made) for name, made in composition.agents.items()}
        isolation = Isolation(config, catalog, composition, clock, instance)
        Wiring(Substituting(self._graph, config.faults, clock, extensions, instance, {Isolation: [isolation]})).wire()
        config.faults.check()

    @property
    def agents(self) -> Mapping[str, Agent]:
        return self._graph.composition.agents

    @property
    def broker(self) -> Broker | None:
        """The NATS server on which the bot runs. None if its bus is embedded."""
        return self._broker

    def instances_of(self, plugin: str | None = None) -> Mapping[str, str]:
        """The ids of a plugin's enabled instances, or of all, by name."""
        members = (member for each in self._graph.composition.members.values() for member in each)
        return {member.name: member.id for member in members if plugin in (None, member.use)}

    def running(self, *services: type) -> AbstractAsyncContextManager[None]:
        """Start everything, or only what these services of the one agent need. Leaving stops it, in reverse."""
        needed = [self._provider(kind, None) for kind in services]
        nodes = self._graph.enough_for(needed) if needed else self._graph.everything(self._role)
        draining = [node for node, (_, kinds) in self._graph.services.items() if Draining in kinds]
        return Supervisor(nodes, draining).running()

    async def get(self, service: type, agent: str | None = None) -> Any:
        """A running service, as an agent sees it. `agent` is needless if there is one, or all see the same."""
        return await self._provider(service, agent).ready()

    def _provider(self, service: type, agent: str | None) -> Node:
        if agent is None and len(self.agents) > 1:
            if len(shared := self._graph.shared_by_all(service)) == 1:
                return shared[0]
            raise InputError(f"there are several agents. Choose one with --agent: {', '.join(self.agents)}.")
        agent = agent or next(iter(self.agents))
        return self._graph.sole(self._graph.providers(service, agent), service, f"agents.{agent}")
