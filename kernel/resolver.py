"""Filling a function's needs, by type."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import trio

from hubbub.kernel.compose import Member
from hubbub.kernel.extensions import Extensions
from hubbub.kernel.faults import Faults
from hubbub.kernel.graph import Graph, Making
from hubbub.kernel.identity import Agent, Instance
from hubbub.kernel.needs import Need
from hubbub.kernel.supervisor import Node
from hubbub.schemas import Clock

T = TypeVar("T")


@dataclass
class Arguments:
    """A function's resolved needs. Services are looked up at each call, so a restart is followed."""

    sources: dict[str, tuple[Need, list[object]]] = field(default_factory=dict)
    seen_by: dict[str, dict[str, list[Node]]] = field(default_factory=dict)
    """For each need that goes by agent: the sources of each."""
    live: dict[str, Sequence[object]] = field(default_factory=dict)
    """The needs that follow the config by themselves."""
    after: list[Node] = field(default_factory=list)

    def of_type(self, kind: type[T]) -> list[T]:
        return [source for _, found in self.sources.values() for source in found if isinstance(source, kind)]

    async def fill(self, nursery: trio.Nursery | None = None) -> dict[str, object]:
        filled: dict[str, object] = {}
        for name, (need, found) in self.sources.items():
            values = [await source.ready() if isinstance(source, Node) else source for source in found]
            single = nursery if need.kind is trio.Nursery else next(iter(values), None)
            filled[name] = self.live.get(name, tuple(values)) if need.count == "all" else single
            if need.by_agent:
                filled[name] = {
                    agent: tuple(value for node, value in zip(found, values, strict=True) if node in own)
                    for agent, own in self.seen_by[name].items()
                }
        return filled


@dataclass
class Resolver:
    graph: Graph
    faults: Faults
    clock: Clock
    extensions: Mapping[str, Extensions]
    make_instance: Callable[..., Instance]
    given: Mapping[type, Sequence[object]]
    """What each need of these types gets, whatever provides them."""
    live: Mapping[type, Sequence[object]] = field(default_factory=dict)
    overseer: type | None = None

    def resolve(self, member: Member, hints: Mapping[str, Any], *, has_nursery: bool = False) -> Arguments:
        arguments = Arguments()
        for name, hint in hints.items():
            need = Need.of(hint)
            if need.kind is trio.Nursery and not has_nursery:
                raise TypeError("only a service or a task has a nursery")
            if need.count == "none":
                arguments.sources[name] = need, []
                arguments.after += self.graph.providers(need.kind, member.agent)
                continue
            arguments.sources[name] = need, (found := self._candidates(member, need))
            if need.count == "all" and need.kind in self.live:
                arguments.live[name] = self.live[need.kind]
            if need.by_agent:
                agents = self.graph.composition.agents
                arguments.seen_by[name] = {agents[each].id: self.graph.providers(need.kind, each) for each in agents}
            if need.count == "one" and not found:
                self._report_missing(member, need.kind)
            elif need.count != "all" and len(found) > 1:
                rivals = [f"`{self.graph.services[node][0].name}`" for node in found if isinstance(node, Node)]
                problem = f"needs one {need.kind.__name__}, but {' and '.join(rivals)} each provide one"
                self.faults.add(_where(member), f"`{member.name}` {problem}. Keep one of them.")
        return arguments

    def making(self, member: Member, arguments: Arguments) -> Making:
        fixed = [(need, found) for name, (need, found) in arguments.sources.items() if name not in arguments.live]
        everyone = [found.agent for found in self.extensions.values()] if arguments.seen_by else []
        agents = [*everyone, *(source for _, found in fixed for source in found if isinstance(source, Agent))]
        holds = any(need.kind is Extensions and found for need, found in fixed)
        mine = self.extensions[member.agent].agent if member.agent else None
        agents += [mine] if mine and holds else []
        return Making(
            member,
            (member.id, member.use, member.table, mine and mine.id),
            (arguments.of_type(Node), arguments.seen_by, [*map(id, agents)]),
            member.agent if holds else None,
            any(need.kind is self.overseer for need, _ in fixed),
        )

    def instance_of(self, member: Member) -> Instance:
        made = self.make_instance(name=member.name, id=member.id, log=logging.getLogger(f"hubbub.{member.name}"))
        return replace(made, serving=False) if made.role == "worker" and member.plugin.manifest.gateway else made

    def _candidates(self, member: Member, need: Need) -> list[object]:
        if need.kind in self.given:
            return [*self.given[need.kind]]
        if need.kind in (Agent, Extensions):
            chosen = [found for name, found in self.extensions.items() if need.count == "all" or name == member.agent]
            return [found.agent if need.kind is Agent else found for found in chosen]
        if need.kind is Instance:
            return [self.instance_of(member)]
        if need.everywhere:
            return [node for node, (_, provided) in self.graph.services.items() if need.kind in provided]
        fixed: dict[type, object] = {type(member.config): member.config, Clock: self.clock, trio.Nursery: None}
        return [fixed[need.kind]] if need.kind in fixed else [*self.graph.providers(need.kind, member.agent)]

    def _report_missing(self, member: Member, kind: type) -> None:
        if member.agent in self.graph.composition.incomplete:
            return
        elsewhere = [other.name for other, provided in self.graph.services.values() if kind in provided]
        if member.agent:
            remedy = f"Add `{elsewhere[0]}`." if elsewhere else "Add a plugin that does; `hubbub plugins` lists them."
            problem = f"none of this agent's plugins provides one. {remedy}"
        else:
            problem = "no per-process plugin provides one. Enable one, or make this plugin per agent."
        self.faults.add(_where(member), f"`{member.name}` needs one {kind.__name__}, but {problem}")


def _where(member: Member) -> str:
    return f"agents.{member.agent}.plugins" if member.agent else member.path
