from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import pytest

from hubbub.contrib.testing import plugin
from hubbub.kernel import Agent, Manifest, command, tool

SHARED = Manifest(scope="process")


class Pen(Protocol):
    def write(self): ...


class Red(Pen):
    pass


class Blue(Pen):
    pass


@dataclass
class One:
    pen: Pen


@dataclass
class Maybe:
    pen: Pen | None


@dataclass
class All:
    pens: Sequence[Pen]


def providing(*services, **hooks):
    return plugin(services=services, **hooks)


@pytest.mark.parametrize(("pens", "expected"), [((), type(None)), ((Red,), Red)])
async def test_an_optional_need_may_go_unmet(load, pens, expected):
    app = load(p=providing(Maybe, *pens))
    async with app.running():
        assert type((await app.get(Maybe)).pen) is expected


async def test_a_sequence_gets_all_in_the_order_listed(load):
    app = load(p=providing(All), blue=providing(Blue), red=providing(Red))
    async with app.running():
        assert [type(pen) for pen in (await app.get(All)).pens] == [Blue, Red]


def test_a_missing_need_names_a_plugin_that_meets_it(faults):
    [fault] = faults('agents.a.plugins = ["p"]\nagents.b.plugins = ["red"]', p=providing(One), red=providing(Red))
    assert fault.startswith("agents.a.plugins: `p` needs one Pen")
    assert fault.endswith("Add `red`.")


@pytest.mark.parametrize("user", [One, Maybe])
def test_an_ambiguous_need_names_the_rivals(faults, user):
    [fault] = faults(p=providing(user), red=providing(Red), blue=providing(Blue))
    assert "`red` and `blue`" in fault


def test_a_circle_is_spelt_out(faults):
    @dataclass
    class Refill(Pen):
        one: One

    [fault] = faults(p=providing(One), q=providing(Refill))
    assert "a.p.One -> a.q.Refill -> a.p.One" in fault


async def test_a_plugin_is_per_agent_or_shared(load):
    toml = 'hubbub.plugins = ["red"]\nagents.a.plugins = ["p", "red"]\nagents.b.plugins = ["p"]'
    app = load(toml, p=providing(One), red=providing(Red, manifest=SHARED))
    async with app.running():
        a, b = await app.get(One, "a"), await app.get(One, "b")
    assert a is not b
    assert a.pen is b.pen


def test_a_shared_plugin_cannot_need_an_agents_service(faults):
    [fault] = faults(p=providing(One, manifest=SHARED), red=providing(Red))
    assert "make this plugin per agent" in fault


async def test_a_shared_plugin_can_see_every_agent(load):
    @dataclass
    class Census:
        agents: Sequence[Agent]

    app = load('hubbub.plugins = ["p"]\n[agents.a]\n[agents.b]', p=providing(Census, manifest=SHARED))
    async with app.running():
        assert [agent.name for agent in (await app.get(Census, "a")).agents] == ["a", "b"]


def test_a_broken_provider_is_not_also_reported_missing(faults):
    async def undecorated():
        yield Red()

    [fault] = faults(p=providing(One), red=providing(undecorated))
    assert "@asynccontextmanager" in fault
    assert len(faults('hubbub.plugins = ["redd"]\nagents.a.plugins = ["p"]', p=providing(One))) == 1


async def untyped(pen): ...
async def listed(pens: list[Pen]): ...
def blocking(): ...


@pytest.mark.parametrize(
    ("hooks", "remedy"),
    [
        ({"tasks": [untyped]}, "`pen` needs a type annotation"),
        ({"tasks": [listed]}, "`Sequence[X]`"),
        ({"tasks": [blocking]}, "`async def`"),
        ({"tools": [blocking]}, "decorate it with @tool"),
        ({"tools": [tool(blocking), tool(blocking)]}, "Rename one"),
        ({"commands": [command("x")(untyped), command("X")(untyped)]}, "Rename one"),
        ({"prompt_sections": [untyped]}, "decorate it with @prompt_section"),
        ({"tools": tool(blocking)}, "its `tools` hook failed"),
    ],
)
def test_a_wrong_declaration_gets_its_remedy(faults, hooks, remedy):
    [fault] = faults(p=plugin(**hooks))
    assert fault.startswith("plugins.p: ")
    assert remedy in fault
