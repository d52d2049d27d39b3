"""Agents' cards, and how a function becomes an action."""

from dataclasses import dataclass

import pytest
from crew import Work, open_crew
from msgspec.structs import replace

from hubbub.contrib.testing import open_bot
from hubbub.kernel import action
from hubbub.plugins.orchestration.registry.roster import CARDS
from hubbub.schemas import Batch, InputError, Store

LISTED = """
[plugins.registry]
max_concurrent = 1
agents.spare = { version = "2.1", endpoint = "https://spare.example/tasks" }
"""


async def test_agents_are_found_by_name_and_by_capability(mock_clock):
    async with open_crew(LISTED) as crew:
        registry = await crew.registry()
        spare = await registry.agent("spare")
        assert (spare.version, spare.endpoint, spare.status) == ("2.1", "https://spare.example/tasks", "online")
        assert spare.action("add").inputs["required"] == ["x"]
        assert spare.action("add").outputs["properties"] == {"result": {"type": "integer"}}
        assert [card.name for card in await registry.agents("add")] == ["bot", "spare"]
        assert [card.name for card in await registry.agents("text")] == ["bot", "idle", "spare"]
        assert await registry.agent("nobody") is None


async def test_an_agent_is_busy_at_its_cap(mock_clock):
    async with open_crew(LISTED) as crew:
        registry = await crew.registry()
        await crew.submit("nap", agent_name="spare")
        await crew.bot.advance(2)
        assert [(card.status, card.running) for card in await registry.agents("nap")] == [("online", 0), ("busy", 1)]
        await crew.bot.advance(12)
        assert (await registry.agent("spare")).status == "online"


async def test_an_agent_goes_offline_after_90_seconds_without_a_heartbeat(mock_clock):
    async with open_crew() as crew:
        registry, batch = await crew.registry(), Batch()
        batch.put(CARDS, ("far", "process"), replace(await registry.agent("spare"), name="far", id="far"))
        await (await crew.bot.app.get(Store)).commit(batch)
        await crew.bot.advance(89)
        assert (await registry.agent("far")).status == "online"
        await crew.bot.advance(2)
        assert [(await registry.agent(name)).status for name in ("far", "spare")] == ["offline", "online"]

        task = await crew.submit("add", {"x": 1}, agent_name="far")
        await crew.bot.advance(30)
        assert (await crew.get(task)).status == "PENDING"


async def test_two_actions_of_one_name_stop_the_start(mock_clock):
    plugins = {"one": Work().plugin(), "two": Work().plugin()}
    with pytest.raises(InputError, match="two of them have an action `add`"):
        async with open_bot('[hubbub]\nplugins = ["registry"]', plugins=plugins):
            pass


def test_a_signature_and_a_docstring_describe_an_action():
    @dataclass
    class Area:
        size: float

    def measure(width: float, height: float = 1) -> Area:
        """Measure a field.

        Args:
            width: In metres.
        """

    spec = action(measure).spec
    assert (spec.name, spec.description, spec.inputs["required"]) == ("measure", "Measure a field.", ["width"])
    assert spec.inputs["properties"]["width"] == {"description": "In metres.", "type": "number"}
    assert spec.outputs["properties"] == {"size": {"type": "number"}}
    with pytest.raises(ValueError, match="is not `text`"):
        action(measure, name="text")
