"""A turn as a result and as a tree, and what its record costs."""

import re

import pytest
from bots import NO_PRE_REPLY, OPEN, result_of
from minds import plan, playing
from msgspec.structs import replace

from hubbub.contrib.testing import call, open_bot
from hubbub.plugins.conversation.turns.archive import EQUIPMENT
from hubbub.plugins.operations.journal.summary import summary
from hubbub.plugins.operations.journal.tree import draw
from hubbub.schemas import ModelError, Prices, Store, TurnArchive, encode

QUIET = OPEN + NO_PRE_REPLY


async def stored(bot):
    archive = await bot.app.get(TurnArchive)
    (record,) = await archive.recent(1)
    return record, await archive.steps(record.id)


async def test_a_full_cycle_shows_its_phases_plan_modes_and_cost(mock_clock):
    async with open_bot(QUIET + '[plugins.brain]\nstrategy = "full"\n') as bot:
        bot.model.profile = replace(bot.model.profile, prices=Prices(output=1000))
        bot.model.otherwise = playing({"a": [call("current_time"), "It is noon."]}, plan=[plan("a", "b a")])
        await bot.ask("do it")
        record, steps = await stored(bot)
        result = summary(record, steps, 0)
        tree = re.sub(r"  \d+ ms|\d+\+", "", draw(record, result, steps))

    assert result.cost == pytest.approx(result.token_usage["completion_tokens"] / 1000)
    assert all(result.cognition.values())
    assert [step["kind"] for step in result.steps].count("model") == 8
    assert "├─ perceive  8 tokens, cost 0.008  complex, needs tools: i\n" in tree
    assert "│ b (after a): b\n" in tree
    assert "├─ step a  3 tokens, cost 0.003  It is noon.\n" in tree
    assert re.search(r"empathetic \d+%, .*temperature 0\.\d", tree)
    assert "goal met, credible\n" in tree


async def test_the_status_follows_a_turn(mock_clock):
    async with open_bot(QUIET) as bot:
        bot.model.script(call("ask_user", question="Which?"), "Fine.")
        event = await bot.say("pick one")
        await bot.reply()
        record, steps = await stored(bot)
        await bot.ask("red")
        result = await result_of(bot, event)

    assert summary(replace(record, state="running", history_until=None), [], 0).status == "PENDING"
    assert summary(replace(record, state="running"), steps, 0).status == "RUNNING"
    assert summary(record, steps, 0).status == "PAUSED"
    assert (result.status, [step["kind"] for step in result.steps]) == ("COMPLETED", ["model", "tool", "model"])
    assert set(result.cognition.values()) == {None}


async def test_no_prompt_is_stored_and_the_tool_list_only_once(mock_clock):
    agent = '[agents.bot]\nextends = "standard"\nplugins = ["model", "chat"]\ninstructions = "Mind the walrus."\n'
    async with open_bot(QUIET + agent) as bot:
        store = await bot.app.get(Store)
        await bot.ask("about the narwhal")
        first = await store.scan(EQUIPMENT)
        bot.model.script("Yes.")
        await bot.ask("anything else?")

        assert not re.search(b"walrus|narwhal|current_time", encode(await stored(bot)))
        assert (len(first), await store.scan(EQUIPMENT)) == (1, first)


async def test_a_tree_keeps_joined_letters_drops_escapes_and_names_a_notice(mock_clock):
    async with open_bot(QUIET) as bot:
        bot.model.otherwise = ModelError("no")
        await bot.ask("👩\u200d🔬 \x1b[2J")
        await bot.advance(1)
        record, steps = await stored(bot)
    tree = draw(record, summary(record, steps, 0), steps)
    assert "👩\u200d🔬  [2J" in tree
    assert re.search(r":notice:model  \d+ ms  sent", tree)
