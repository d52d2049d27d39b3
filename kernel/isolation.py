"""A private copy of some services, with stand-ins for what they need, and nothing running around them."""

from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from hubbub.kernel.bus.connect import open_bus
from hubbub.kernel.catalog import Catalog
from hubbub.kernel.compose import Composer, Composition, Member
from hubbub.kernel.config import Config
from hubbub.kernel.extensions import Extensions
from hubbub.kernel.faults import Faults
from hubbub.kernel.graph import Graph
from hubbub.kernel.hooks import Middleware, PromptSection, Stage
from hubbub.kernel.identity import Instance
from hubbub.kernel.resolver import Resolver
from hubbub.kernel.supervisor import Node, Supervisor
from hubbub.kernel.wiring import Wiring
from hubbub.schemas import Clock, Seam

_Layers = Collection[tuple[Seam[Any, Any], Stage]]


@dataclass(frozen=True)
class Blueprint:
    config: Config
    catalog: Catalog
    composition: Composition
    clock: Clock
    make_instance: Callable[..., Instance]
    given: Mapping[type, Sequence[object]]


@dataclass(frozen=True)
class Isolation:
    """A need like any service. What it opens has a bus of its own, and no task or subscriber."""

    _blueprint: Callable[[], Blueprint]

    @asynccontextmanager
    async def open(
        self,
        agent: str,
        *services: type,
        instance: str | None = None,
        instead: Mapping[type, Sequence[object]] | None = None,
        middleware: _Layers = (),
        sections: bool = False,
    ) -> AsyncIterator[list[Any]]:
        """Start a second copy of an agent's services, or its `Extensions`, and give them in that order.

        Args:
            instance: Take them from this instance of the config, which the agent need not list.
            instead: What each need of these types gets; the real providers do not start.
            middleware: The seams and stages whose middleware runs.
            sections: Start what the prompt sections use, too.
        """
        plan = self._blueprint()
        config = replace(plan.config, faults=Faults(str(plan.config.file or "the defaults")))
        composition, folder = plan.composition, config.folder
        if instance and all(m.name != instance for m in (*composition.members[None], *composition.members[agent])):
            composition = Composer(config, plan.catalog).compose(agent, [instance], ())
        graph = Graph(composition, Node("bus", lambda _: open_bus(None, folder, folder)))
        extensions = {name: Extensions(made) for name, made in composition.agents.items()}
        beside = partial(plan.make_instance, serving=False, clustered=False)
        resolver = Resolver(graph, config.faults, plan.clock, extensions, beside, {**plan.given, **(instead or {})})
        wiring = _BareWiring(resolver, middleware, sections)
        wiring.wire()
        config.faults.check()
        graph.tasks, graph.extension_needs = {}, wiring.used
        nodes = {kind: _provider(graph, kind, agent, instance) for kind in services if kind is not Extensions}
        async with Supervisor(graph.enough_for([*nodes.values()])).running():
            yield [nodes[kind].slot.value if kind in nodes else extensions[agent] for kind in services]


def _provider(graph: Graph, kind: type, agent: str, instance: str | None) -> Node:
    found = [node for node in graph.providers(kind, agent) if instance in (None, graph.services[node][0].name)]
    return graph.sole(found, kind, f"plugins.{instance}" if instance else f"agents.{agent}")


class _BareWiring(Wiring):
    """Tools, and mostly prompt sections, are there to be looked at: the services that they use do not start."""

    def __init__(self, resolver: Resolver, layers: _Layers, sections: bool) -> None:
        super().__init__(resolver)
        self._layers, self._sections = layers, sections
        self.used: dict[str, list[Node]] = {}

    def _verify(self, member: Member) -> None:
        """The config passed as it was written, and an added instance runs apart from the rest."""

    def _add_named(self, noun: str, kind: type[Any], member: Member, item: object) -> None:
        super()._add_named(noun, kind, member, item)
        if self._sections and isinstance(item, PromptSection):
            for agent in self._graph.agents_of(member):
                self.used.setdefault(agent, []).extend(self._bind(member, item.function, 1)[1].of_type(Node))

    def _add_middleware(self, member: Member, item: object) -> None:
        if isinstance(item, Middleware) and (item.seam, item.stage) in self._layers:
            function, arguments = self._bind(member, item.function, 2)
            for extensions in self._extend(member, arguments):
                extensions._wrap(replace(item, function=function))
                self.used.setdefault(extensions.agent.name, []).extend(arguments.of_type(Node))
