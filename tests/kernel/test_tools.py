import enum
import threading
from dataclasses import dataclass
from datetime import date
from functools import wraps
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from hubbub.contrib.testing import plugin
from hubbub.kernel import Agent, Extensions, Injected, tool
from hubbub.schemas import Turn


@dataclass
class Caller:
    extensions: Extensions


@pytest.fixture
def made(load):
    async def made(declared):
        app = load(p=plugin(services=[Caller], tools=[declared]))
        async with app.running():
            return (await app.get(Caller)).extensions.tools[declared.name]

    return made


async def run(made, **arguments):
    return await made.run(made.validate(arguments), "the turn")


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    sides: How many.\n\nReturns:\n    The face.",
        "Parameters\n----------\nsides : int\n    How many.\n",
        ":param sides: How many.\n:returns: The face.",
    ],
)
async def test_the_schema_comes_from_the_signature_and_the_docstring(made, section):
    def roll(sides: int, title: str = "d"): ...

    roll.__doc__ = f"Roll a die.\n\nIt is fair.\n\n{section}"
    spec = (await made(tool(roll))).spec
    assert (spec.name, spec.description) == ("roll", "Roll a die.\n\nIt is fair.")
    assert spec.parameters == {
        "type": "object",
        "properties": {
            "sides": {"type": "integer", "description": "How many."},
            "title": {"type": "string", "default": "d"},
        },
        "required": ["sides"],
        "additionalProperties": False,
    }


async def test_only_a_sync_tool_runs_in_a_thread(made):
    async def here():
        return threading.current_thread()

    wrapped = wraps(here)(lambda: here())
    assert await run(await made(tool(here))) is await run(await made(tool(wrapped))) is threading.current_thread()
    assert await run(await made(tool(name="t")(lambda: threading.current_thread()))) is not threading.current_thread()


async def test_defaults_of_every_kind_reach_the_function(made):
    @tool
    def f(
        a: int = Field(3, ge=1, description="A."),
        b: list[int] = Field(default_factory=list),  # noqa: B008
        c: Annotated[int, Field(le=5)] = 4,
        d: str = None,  # noqa: RUF013
        start: int = Field(0, alias="from"),
    ):
        return a, b, c, d, start

    bound = await made(f)
    assert await run(bound) == (3, [], 4, None, 0)
    assert (await run(bound, **{"from": 2}))[-1] == 2
    assert bound.spec.parameters["properties"]["a"] == {
        "type": "integer",
        "default": 3,
        "minimum": 1,
        "description": "A.",
    }
    with pytest.raises(ValueError, match=r"^a: .*; c: .*; e: "):
        bound.validate({"a": 0, "c": 6, "e": 1})


async def test_rich_types_are_json_for_the_sandbox_and_objects_for_the_function(made):
    class Size(enum.Enum):
        BIG = "big"

    class Place(BaseModel):
        title: str

    @tool
    def book(size: Size, place: Place, day: date, room: str):
        return size, place, day, room

    bound, given = await made(book), {"size": "big", "place": {"title": "Inn"}, "day": "2030-01-02", "room": 7}
    assert bound.validate(given) == given | {"room": "7"}
    assert await run(bound, **given) == (Size.BIG, Place(title="Inn"), date(2030, 1, 2), "7")
    assert bound.spec.parameters["$defs"]["Place"]["properties"] == {"title": {"type": "string"}}


async def test_any_argument_name_works(made):
    @tool
    def f(json, schema, model_config, _hidden, p0, self):
        return [json, schema, model_config, _hidden, p0, self]

    names = ["json", "schema", "model_config", "_hidden", "p0", "self"]
    assert await run(await made(f), **{name: name for name in names}) == names


async def test_the_model_neither_sees_nor_sets_the_turn_and_needs(made):
    @tool(action="fs_read", targets="path", timeout_seconds=5, idempotent=True)
    async def read(turn: Turn, path: str, agent: Injected[Agent]):
        return turn, path, agent.name

    bound = await made(read)
    assert list(bound.spec.parameters["properties"]) == ["path"]
    assert (bound.action, bound.targets, bound.timeout_seconds, bound.idempotent) == ("fs_read", ("path",), 5, True)
    assert await run(bound, path="x") == ("the turn", "x", "a")
    with pytest.raises(ValueError, match="agent"):
        bound.validate({"path": "x", "agent": "b"})


def test_a_signature_that_no_model_can_call_is_a_fault(faults):
    tools = [tool(name="a")(lambda *words: None), tool(name="b", targets="pth")(lambda path: None)]
    assert ["'words'" in (found := faults(p=plugin(tools=tools)))[0], "'pth'" in found[1]] == [True, True]
    with pytest.raises(ValueError, match="ASCII"):
        tool(name="掷骰")(print)
