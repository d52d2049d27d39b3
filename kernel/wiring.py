"""Calling each plugin's hooks, and wiring what they declare into the graph. No I/O happens here."""

import graphlib
import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial, wraps
from typing import Any, TypeVar, get_type_hints

import trio

from hubbub.kernel.compose import Member
from hubbub.kernel.extensions import Extensions
from hubbub.kernel.hooks import AsyncFunction, Command, Middleware, PromptSection, Subscriber, Task
from hubbub.kernel.identity import Setup
from hubbub.kernel.needs import hints_of, provided_by
from hubbub.kernel.remedies import describe_failure, remedy
from hubbub.kernel.resolver import Arguments, Resolver
from hubbub.kernel.supervisor import Node
from hubbub.kernel.tools import FunctionTool
from hubbub.schemas import Bus, Event, Tool

T = TypeVar("T")


class Wiring:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver, self._graph, self._faults = resolver, resolver.graph, resolver.faults

    def wire(self) -> None:
        members = dict.fromkeys(m for members in self._graph.composition.members.values() for m in members)
        factories = [pair for member in members for pair in self._declare_services(member)]
        for node, factory in factories:  # a second pass, as a service may need one that is listed later
            member = self._graph.services[node][0]
            with self._reporting(member, factory):
                self._start_with(node, member, factory, _open_service)
        adders: dict[str, Callable[[Member, Any], None]] = {
            "subscribers": self._add_subscriber,
            "tasks": self._add_task,
            "middleware": self._add_middleware,
            "tools": self._add_tool,
            "prompt_sections": partial(self._add_named, "prompt_section", PromptSection),
            "commands": partial(self._add_named, "command", Command),
        }
        for member in members:
            self._verify(member)
            for hook, add in adders.items():
                for item in self._declared(member, hook):
                    with self._reporting(member, item):
                        add(member, item)
        try:
            graphlib.TopologicalSorter({node: node.earlier for node in self._graph.services}).prepare()
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            problem = f"services need each other in a circle: {' -> '.join(node.label for node in circle)}."
            self._faults.add(self._graph.services[circle[0]][0].path, f"{problem} Drop one of these needs.")

    def _verify(self, member: Member) -> None:
        graph, verify = self._graph, member.plugin.manifest.verify
        for name in (name for name in graph.agents_of(member) if name not in graph.composition.incomplete):
            with self._reporting(member, verify):
                for key, problem in verify(member.config, self._setup(member, name)) if verify else ():
                    self._faults.add(f"{member.path}.{key}" if key else f"agents.{name}.plugins", problem)

    def _setup(self, member: Member, agent: str) -> Setup:
        services: dict[str, tuple[type, ...]] = {}
        for other, kinds in self._graph.services.values():
            if agent in self._graph.agents_of(other):
                services[other.name] = services.get(other.name, ()) + kinds
        instance, agents = self._resolver.instance_of(member), self._graph.composition.agents
        return Setup(instance=instance, agent=agents[agent], services=services)

    def _declared(self, member: Member, hook: str) -> list[Any]:
        try:
            return member.plugin.declared(hook, member.config)
        except Exception as error:
            advice = f". {remedy(error, None)}" if isinstance(error, ImportError) else ""
            self._faults.add(member.path, f"its `{hook}` hook failed: {describe_failure(error)}{advice}")
            return []

    @contextmanager
    def _reporting(self, member: Member, item: object) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._faults.add(member.path, f"`{_name(item)}`: {error}")

    def _declare_services(self, member: Member) -> list[tuple[Node, Callable[..., Any]]]:
        declared = []
        for factory in self._declared(member, "services"):
            with self._reporting(member, factory):
                kinds, node = provided_by(factory), self._node(member, factory)
                self._graph.services[node] = member, kinds
                declared.append((node, factory))
        if self._faults.at(member.path):
            self._graph.composition.incomplete |= {None, *self._graph.agents_of(member)}
        return declared

    def _node(self, member: Member, item: object) -> Node:
        node = self._graph.node(".".join(filter(None, [member.agent, member.name, _name(item)])))
        self._graph.facing_out += [node] if member.plugin.manifest.gateway else []
        return node

    def _start_with(self, node: Node, member: Member, function: Any, opener: Callable[..., Any]) -> None:
        arguments = self._resolver.resolve(member, hints_of(function), has_nursery=True)
        node.open, node.requires = partial(opener, function, arguments), arguments.of_type(Node)
        node.after = arguments.after
        self._graph.makings[node] = self._resolver.making(member, arguments)
        self._graph.drives[node] = [found.agent.name for found in arguments.of_type(Extensions)]

    def _add_task(self, member: Member, item: Any) -> None:
        task = item if isinstance(item, Task) else Task(item)
        node = self._node(member, task)
        self._start_with(node, member, _asynchronous(task.function), _open_task)
        self._graph.tasks[node] = task.always

    def _add_subscriber(self, member: Member, item: object) -> None:
        declared = _made_with(item, Subscriber, "@subscriber")
        handler, arguments = self._bind(member, declared.function, 1)
        kind = get_type_hints(declared.function).get(next(iter(inspect.signature(handler).parameters)))
        if not (isinstance(kind, type) and issubclass(kind, Event)):
            raise TypeError("annotate its first parameter with an Event class")
        agents = self._graph.composition.agents
        subject = declared.subject.replace("{agent}", agents[member.agent].id if member.agent else "*")

        bus_slot = self._graph.bus.slot

        def subscribe(_: trio.Nursery) -> Any:
            bus: Bus = bus_slot.value
            return bus.subscribe(subject, kind, lambda _, event: handler(event))

        node = self._node(member, declared)
        node.open, node.requires = subscribe, [self._graph.bus, *arguments.of_type(Node)]
        node.after = arguments.after
        self._graph.subscribers.append(node)
        self._graph.makings[node] = self._resolver.making(member, arguments)
        for agent in self._graph.agents_of(member):
            self._graph.extension_needs.setdefault(agent, []).append(node)

    def _add_middleware(self, member: Member, item: object) -> None:
        declared = _made_with(item, Middleware, "@middleware")
        function, arguments = self._bind(member, declared.function, 2)
        for extensions in self._extend(member, arguments):
            extensions._wrap(replace(declared, function=function))

    def _add_tool(self, member: Member, item: object) -> None:
        arguments = Arguments()
        if isinstance(item, FunctionTool):
            arguments = self._resolver.resolve(member, item.needs())
            item = item.bind(arguments.fill)
        tool = replace(_made_with(item, Tool, "@tool"), plugin=member.name)
        for extensions in self._extend(member, arguments):
            _add_once(extensions.tools, tool.spec.name, tool)

    def _add_named(self, noun: str, kind: type[Any], member: Member, item: object) -> None:
        declared = _made_with(item, kind, f"@{noun}")
        function, arguments = self._bind(member, declared.function, 1)
        for extensions in self._extend(member, arguments):
            _add_once(getattr(extensions, f"{noun}s"), declared.name, replace(declared, function=function))

    def _bind(self, member: Member, function: AsyncFunction, given: int) -> tuple[AsyncFunction, Arguments]:
        arguments = self._resolver.resolve(member, hints_of(_asynchronous(function), given))

        @wraps(function)
        async def bound(*leading: object) -> object:
            return await function(*leading, **await arguments.fill())

        return bound, arguments

    def _extend(self, member: Member, arguments: Arguments) -> list[Extensions]:
        agents = self._graph.agents_of(member)
        for agent in agents:
            self._graph.extension_needs.setdefault(agent, []).extend(arguments.of_type(Node))
            self._graph.extension_makings.setdefault(agent, []).append(self._resolver.making(member, arguments))
        return [self._resolver.extensions[agent] for agent in agents]


@asynccontextmanager
async def _open_service(factory: Any, arguments: Arguments, nursery: trio.Nursery) -> AsyncIterator[object]:
    made = factory(**await arguments.fill(nursery))
    async with nullcontext(made) if isinstance(factory, type) else made as service:
        yield service


@asynccontextmanager
async def _open_task(function: Any, arguments: Arguments, nursery: trio.Nursery) -> AsyncIterator[None]:
    nursery.start_soon(partial(function, **await arguments.fill(nursery)))
    yield


def _name(item: object) -> str:
    return str(getattr(getattr(item, "function", item), "__name__", type(item).__name__))


def _made_with(item: object, kind: type[T], decorator: str) -> T:
    if not isinstance(item, kind):
        raise TypeError(f"decorate it with {decorator}")
    return item


def _asynchronous(function: AsyncFunction) -> AsyncFunction:
    if not inspect.iscoroutinefunction(function):
        raise TypeError("it must be an `async def`")
    return function


def _add_once(taken: dict[str, T], name: str, item: T) -> None:
    if taken.setdefault(name, item) is not item:
        raise ValueError(f"another plugin of the agent has the name `{name}` too. Rename one, or leave one out")
