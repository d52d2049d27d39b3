import json
import re

import pytest
from bots import prompt_text
from recall import config, days_pass, use

from hubbub.contrib.testing import call, open_bot
from hubbub.schemas import ModelError, ModelUnavailable

EAGER = config("[plugins.memory]\nextract_after = 1\nsummarise_after = 0")
ROUND = 1300


def noting(text, replace=False):
    def answer(request):
        known = re.findall(r"^\[(\w+)\]", request.messages[-1].content, re.M)
        return json.dumps({"notes": [{"text": text, "replaces": known * replace}]})

    return answer


async def facts(bot, **where):
    return [line.rpartition(": ")[2] for line in (await use(bot, "memory_list", **where)).splitlines()]


async def test_a_newer_fact_supersedes_an_older_one(mock_clock):
    async with open_bot(EAGER) as bot:
        for town in ("Oslo", "Bergen"):
            bot.model.advice = noting(f"Lives in {town}", replace=True)
            await bot.ask(f"I have moved to {town} for good")
            await bot.advance(ROUND)
        assert len(bot.model.asides) == 2
        assert await facts(bot) == ["Lives in Bergen"]
        assert await facts(bot, group="g") == ["There are none."]


async def test_a_model_that_lists_every_fact_replaces_only_related_ones(mock_clock):
    async with open_bot(EAGER) as bot:
        for text in ("Lives in Oslo", "Plays the oboe"):
            await use(bot, "memory_add", text=text)
        bot.model.advice = noting("Lives in Bergen", replace=True)
        await bot.ask("I have moved to Bergen for good")
        await bot.advance(ROUND)
        assert sorted(await facts(bot)) == ["Lives in Bergen", "Plays the oboe"]


async def test_the_model_reads_one_person_at_a_time_and_no_passing_talk(mock_clock):
    async with open_bot(EAGER) as bot:
        bot.model.advice = noting("Has a hobby")
        await bot.ask("I play the oboe on Sundays", sender="ann", group="g")
        await bot.ask("I row on the river daily", sender="bob", group="g")
        await bot.say("ann, the trains are late again.", sender="cy", group="g")
        await bot.advance(ROUND)
        read = [prompt_text(one) for one in bot.model.asides if one.stage == "extraction"]
        assert [re.findall("oboe|river|trains", text) for text in read] == [["oboe"], ["river"]]


async def test_a_few_messages_wait_for_more_or_for_a_day(mock_clock):
    async with open_bot(config()) as bot:
        bot.model.advice = noting("Plays the oboe")
        await bot.ask("I play the oboe on Sundays")
        await bot.advance(3 * ROUND)
        assert not bot.model.asides
        await days_pass(bot, 1)
        assert await facts(bot) == ["Plays the oboe"]


async def test_an_outage_loses_nothing_and_nonsense_is_not_kept(mock_clock):
    async with open_bot(EAGER) as bot:
        bot.model.advice = ModelUnavailable("down")
        await bot.ask("I play the oboe on Sundays")
        await bot.advance(ROUND)
        bot.model.advice = noting("Plays the oboe")
        await bot.restart()
        await bot.advance(ROUND)
        for nonsense in ("no JSON", noting("...", replace=True)):
            bot.model.advice = nonsense
            await bot.ask("I also play the bassoon")
            await bot.advance(ROUND)
        assert await facts(bot) == ["Plays the oboe"]


@pytest.mark.parametrize(("written", "kept"), [("They chose Friday.", "They chose Friday."), ("", "Excerpts from ann")])
async def test_each_busy_day_of_a_chat_gets_one_summary(mock_clock, written, kept):
    async with open_bot(config('[plugins.memory]\nextract = "off"\nsummarise_after = 3')) as bot:
        bot.model.advice = written
        for group, count in (("busy", 3), ("quiet", 2)):
            for number in range(count):
                await bot.say(f"Friday suits team {number}.", sender="ann", group=group)
        await days_pass(bot, 3)
        (summary,) = (await use(bot, "memory_list", kind="summaries", group="busy")).splitlines()
        assert kept in summary
        assert await use(bot, "memory_list", kind="summaries", group="quiet") == "There are none."


async def test_words_that_the_model_refuses_hold_up_nobody_else_and_are_tried_again(mock_clock):
    def filtered(request):
        if "poison" in prompt_text(request):
            raise ModelError("answered 400 (content filter)")
        return noting("Has a hobby")(request)

    async with open_bot(EAGER) as bot:
        bot.model.advice = filtered
        await bot.ask("I collect poison frogs", sender="ann", group="a")
        await bot.ask("I row on the river daily", sender="bob", group="a")
        await bot.ask("I play the oboe on Sundays", sender="cy", group="b")
        await bot.advance(ROUND)
        assert [await facts(bot, group=group) for group in "ab"] == [["Has a hobby"]] * 2
        bot.model.advice = noting("Collects frogs")
        await bot.advance(ROUND)
        assert "Collects frogs" in await bot.ask("/memory", sender="ann")


async def test_a_deleted_fact_is_not_learned_again_from_earlier_messages(mock_clock):
    async with open_bot(EAGER) as bot:
        bot.model.advice = noting("Plays the oboe")
        bot.model.script(call("memory_add", text="Plays the oboe"), "Noted.")
        await bot.ask("I play the oboe on Sundays")
        name = re.search(r"\[(\w+)\]", await bot.ask("/memory"))[1]
        await bot.ask(f"/forget {name}")
        await bot.advance(ROUND)
        assert await bot.ask("/memory") == "I keep no memories of you. /forget erases your messages too."
