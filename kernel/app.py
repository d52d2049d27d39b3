"""The application: a config, resolved and ready to run."""

import os
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import pydantic

from hubbub.kernel.assembly import Assembly, Launch
from hubbub.kernel.bus.broker import Broker
from hubbub.kernel.catalog import Catalog
from hubbub.kernel.compose import Member
from hubbub.kernel.config import Document, load_config
from hubbub.kernel.faults import suggestion
from hubbub.kernel.hooks import Manifest
from hubbub.kernel.identity import Agent, Role
from hubbub.kernel.isolation import Isolation
from hubbub.kernel.reloading import Reloader, stamp_of, successor
from hubbub.kernel.supervisor import Node, Supervisor
from hubbub.schemas import Clock, ConfigChanged, InputError

T = TypeVar("T")


class _WallClock:
    now = staticmethod(time.time)


@dataclass(frozen=True)
class Enabled:
    """A plugin instance of the config."""

    name: str
    id: str
    use: str
    agent: str | None
    """None if it is per process."""
    manifest: Manifest
    provides: frozenset[type]


@dataclass(frozen=True)
class Provided(Generic[T]):
    service: T
    by: Enabled


class App:
    """Making one reads the config and resolves the graph. It raises `InputError` with every fault found.

    It is a need too, for a plugin that looks over the whole process.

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
        self._load = partial(load_config, None if path is None else Path(path), check=False, amend=amend)
        self._env, load = os.environ if env is None else env, partial(self._load, env, document=document)
        stamp = stamp_of(file := Path(path or "plugins.toml").absolute())
        launch = Launch(
            app=self,
            serving=serving,
            role=role,
            lazy=lazy,
            agent=agent,
            enable=enable,
            owners=owners,
            clock=clock or _WallClock(),
        )
        assembly = Assembly(config := load(), Catalog(config.folder, plugins or {}), launch)
        assembly.install()
        self._reloader = Reloader(assembly, file, load, stamp)

    @property
    def _assembly(self) -> Assembly:
        return self._reloader.current

    @property
    def agents(self) -> Mapping[str, Agent]:
        return self._assembly.agents

    @property
    def broker(self) -> Broker | None:
        """The NATS server on which the bot runs. None if its bus is embedded."""
        config = self._assembly.config
        return Broker(bus, self._assembly.data_dir / "nats", config.folder) if (bus := config.document.bus) else None

    @property
    def isolation(self) -> Isolation:
        return self._assembly.isolation

    @property
    def last_change(self) -> ConfigChanged | None:
        """What came of the last `reload`."""
        return self._reloader.last

    def enabled(self, agent: str | None = None) -> Sequence[Enabled]:
        """The instances that an agent sees, or all of them."""
        graph = self._assembly.graph
        lists = [each for name, each in graph.composition.members.items() if agent is None or name in (None, agent)]
        return [self._describe(member) for member in dict.fromkeys(member for each in lists for member in each)]

    def _describe(self, member: Member) -> Enabled:
        provides = self._assembly.graph.provided_by(member)
        return Enabled(member.name, member.id, member.use, member.agent, member.plugin.manifest, provides)

    def instances_of(self, plugin: str | None = None) -> Mapping[str, str]:
        """The ids of a plugin's enabled instances, or of all, by name."""
        return {each.name: each.id for each in self.enabled() if plugin in (None, each.use)}

    def settings_of(self, plugin: str | None) -> type[pydantic.BaseModel]:
        """The config model of any installed plugin, which is imported for it; or with None, of the file itself."""
        catalog = self._assembly.catalog.refreshed()
        if plugin and plugin not in (known := {*catalog.names(), *(each.use for each in self.enabled())}):
            raise InputError(f"no plugin `{plugin}` is installed. {suggestion(plugin, known)}")
        return catalog.load(plugin).manifest.config if plugin else Document

    def running(self, *services: type) -> AbstractAsyncContextManager[None]:
        """Start everything, or only what these services of the one agent need. Leaving stops it, in reverse."""
        if not (needed := [self._provider(kind, None) for kind in services]):
            return self._running_whole()
        return Supervisor(self._assembly.graph.enough_for(needed), self._assembly.draining()).running()

    @asynccontextmanager
    async def _running_whole(self) -> AsyncIterator[None]:
        async with (supervisor := Supervisor(self._assembly.nodes(), self._assembly.draining())).running():
            self._reloader.supervisor = supervisor
            try:
                yield
            finally:
                self._reloader.supervisor = None

    def parts(self) -> Mapping[str, bool]:
        """Whether each service, task and subscriber of the process is up."""
        return {node.label: node.is_up for node in self._assembly.nodes()}

    async def get(self, service: type, agent: str | None = None) -> Any:
        """A running service, as an agent sees it. `agent` is needless if there is one, or all see the same."""
        return await self._provider(service, agent).ready()

    def every(self, service: type, agent: str | None = None) -> Sequence[Provided[Any]]:
        """Those that are up now, of one agent or of all. Ask again for each use, since they may be replaced."""
        graph = self._assembly.graph
        return [
            Provided(node.slot.value, self._describe(member))
            for node, member in self._assembly.providing(service).items()
            if node.is_up and (agent is None or agent in graph.agents_of(member))
        ]

    async def reload(self) -> ConfigChanged:
        """Read the config again, and restart what has changed. After a fault the running one stays."""
        return await self._reloader.reload()

    async def watch(self) -> None:
        """Reload whenever the config or its `.env` is saved, until cancelled."""
        await self._reloader.watch()

    def preview(self, document: Mapping[str, Any], variables: Mapping[str, str]) -> ConfigChanged:
        """What `reload` would do with these tables, and these additions to `.env`. A fault raises `InputError`."""
        running = self._assembly
        fresh, held = successor(running, partial(self._load, {**variables, **self._env}, document=document))
        return ConfigChanged(restarted=fresh.instances(fresh.changed_since(running), running), needs_restart=held)

    def variant(self, document: Mapping[str, Any], variables: Mapping[str, str]) -> Self:
        """The same with other tables, and additions to `.env`, as a command beside this process would have it."""
        other, load = copy(self), partial(self._load, {**variables, **self._env}, document=document)
        launch = replace(self._assembly.launch, app=other, serving=False, role="all")
        assembly = Assembly(load(), self._assembly.catalog.refreshed(), launch)
        other._reloader = Reloader(assembly, self._reloader.file, load, [])
        return other

    def _provider(self, service: type, agent: str | None) -> Node:
        graph = self._assembly.graph
        if agent is None and len(self.agents) > 1:
            if len(shared := graph.shared_by_all(service)) == 1:
                return shared[0]
            raise InputError(f"there are several agents. Choose one with --agent: {', '.join(self.agents)}.")
        agent = agent or next(iter(self.agents))
        return graph.sole(graph.providers(service, agent), service, f"agents.{agent}")
