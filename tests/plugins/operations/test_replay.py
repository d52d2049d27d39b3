"""Replay: the same setup gives the same turn, a change is pointed at, and nothing reaches the world."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

import pytest
import trio
import trio.lowlevel
from bots import AT_ONCE, NO_PRE_REPLY, OPEN
from minds import MET, UNMET, plan, playing
from msgspec.structs import replace
from tool_use import reply

from hubbub.contrib.testing import ScriptedModel, call, open_bot, plugin
from hubbub.kernel import Manifest, middleware, prompt_section, tool
from hubbub.plugins.conversation.turns.records import HISTORY
from hubbub.schemas import (
    TURN,
    InputError,
    Journal,
    Mind,
    Model,
    ModelUnavailable,
    Prices,
    Store,
    Strategy,
    Tool,
    ToolSource,
    TurnArchive,
)

QUIET = OPEN + NO_PRE_REPLY
FULL = QUIET + '[plugins.brain]\nstrategy = "full"\n'


@pytest.fixture
def ran():
    return []


@pytest.fixture
def kit(ran):
    @tool
    async def add(x: int, y: int) -> int:
        """Add two numbers."""
        ran.append((x, y))
        await trio.sleep(x)
        return x + y

    return {"kit": plugin(tools=[add])}


async def newest(bot):
    return (await (await bot.app.get(TurnArchive)).recent(1))[0]


async def replay(bot, record=None, **how):
    record = record or await newest(bot)
    return await (await bot.app.get(Journal)).replay(record.id, **how)


async def assert_identical(bot, record=None, notes=()):
    found = await replay(bot, record)
    assert (found.differences, found.notes, found.identical) == ((), notes, True)
    return found


async def reconfigure(bot, old, new):
    bot.path.write_text(bot.path.read_text().replace(old, new))
    await bot.restart()


def rows(bot):
    with closing(sqlite3.connect(bot.path.parent / ".hubbub/store.db")) as db:
        return db.execute("SELECT * FROM rows").fetchall()


async def test_a_full_cycle_with_parallel_steps_a_question_and_a_replan_leaves_no_trace(mock_clock, kit, ran):
    async with open_bot(FULL, plugins=kit) as bot:
        bot.model.otherwise = playing(
            {"a": [call("add", x=3, y=1), "4"], "b": [call("ask_user", question="Which?"), "That."]},
            plan=[plan("a", "b", "c a b"), plan("d c")],
            reflect=[UNMET | {"lessons": ["Ask first."]}, MET],
        )
        assert await bot.ask("do it") == "Which?"
        await bot.advance(10)
        await assert_identical(bot, notes=("The record ends at step b/tool: the turn has not ended.",))
        await bot.restart()
        assert await bot.ask("the red one") == "All done."
        await bot.advance(5)
        before = rows(bot), len(bot.model.requests), len(bot.chat.requests)

        assert (await assert_identical(bot)).replayed.final_answer == "All done."
        assert (rows(bot), len(bot.model.requests), len(bot.chat.requests)) == before
        assert ran == [(3, 1)]


async def test_an_approval_and_an_outage_are_not_waited_for(mock_clock, kit):
    async with open_bot(AT_ONCE + NO_PRE_REPLY, plugins=kit) as bot:
        bot.model.script(ModelUnavailable("down"), call("add", x=0, y=2), "It is 2.")
        code = (await bot.ask("add up", sender="owner")).partition("/approve ")[2].split()[0].strip(".,`")
        await bot.say(f"/approve {code}", sender="owner")
        await bot.advance(5)

        assert (await assert_identical(bot)).replayed.final_answer == "It is 2."


async def test_an_addition_is_heard_at_the_same_point(mock_clock, kit):
    async with open_bot(QUIET + 'mid_turn = "rules"\n', plugins=kit) as bot:
        bot.model.script(call("add", x=5, y=2), "7, in blue.")
        await bot.say("add up")
        await bot.advance(1)
        await bot.say("also make it blue")
        await bot.reply()

        assert (await newest(bot)).added
        await assert_identical(bot)


async def test_a_merged_turn(mock_clock):
    toml = QUIET + '[agents.bot]\nextends = "standard"\nplugins = ["model", "chat", "merger"]\n'
    async with open_bot(toml) as bot:
        for sender in ("ann", "ben"):
            await bot.say("when is the meeting?", sender=sender, group="g", mention=True)
        await bot.reply()

        assert len((await newest(bot)).messages) == 2
        await assert_identical(bot)


async def test_a_stopped_turn_says_where_its_record_ends(mock_clock, kit):
    async with open_bot(QUIET, plugins=kit) as bot:
        bot.model.script(call("add", x=30, y=2))
        await bot.say("add up")
        await bot.advance(1)
        await bot.ask("/stop")

        await assert_identical(bot, notes=("The record ends at tool: the turn ended there with `stopped`.",))


async def test_a_model_that_stalled_stalls_at_once(mock_clock):
    async with open_bot(QUIET) as bot:
        bot.model.script([100, "late"])
        await bot.say("hello there")
        await bot.advance(70)

        assert (await assert_identical(bot)).replayed.termination_reason == "heartbeat_timeout"


async def test_a_strategy_that_hung_is_not_waited_for(mock_clock):
    class Hang(Strategy):
        name = "hang"

        async def run(self, mind: Mind):
            await mind.perceive()
            await trio.sleep_forever()

    async with open_bot(FULL.replace("full", "hang"), plugins={"hang": plugin(services=[Hang])}) as bot:
        bot.model.otherwise = playing()
        await bot.say("hello there")
        await bot.advance(70)
        found = []

        async def run():
            found.append(await replay(bot))

        async with trio.open_nursery() as nursery:
            nursery.start_soon(run)
            await bot.clock.advance(5, until=lambda: found)
            nursery.cancel_scope.cancel()

        assert found[0].identical
        assert found[0].notes == (
            "The record ends after its last step: the turn ended there with `heartbeat_timeout`.",
        )


@pytest.mark.parametrize("group", [None, "g"])
async def test_later_turns_edits_and_resets_change_nothing(mock_clock, group):
    async with open_bot(QUIET) as bot:
        how = {"group": group, "sender": "owner"}
        for text in ("forget this", "/reset", "first thing"):
            await bot.ask(text, **how)
        aside = await bot.say("nice weather", sender="ann", group="g")
        await bot.ask("second thing", **how)
        record = await newest(bot)
        await bot.say("bad weather", sender="ann", group="g", kind="edit", target_id=aside.message_id)
        for text in ("third thing", "/reset", "fourth thing"):
            await bot.ask(text, **how)

        await assert_identical(bot, record)


async def test_what_was_erased_differs_and_says_so(mock_clock):
    async with open_bot(QUIET) as bot:
        await bot.ask("my secret plan")
        await bot.ask("and then what?")
        await (await bot.app.get(Store)).erase(HISTORY, ("bot",), "chat:user")
        found = await replay(bot)

        assert [each.detail for each in found.differences] == [
            "user message 2 of the record is gone",
            "assistant message 3 of the record is gone",
        ]
        assert "erased" in found.notes[0]


async def test_a_tool_source_is_not_started_and_its_tools_come_from_the_record(mock_clock, kit):
    starts, offer = [], []

    class Source:
        async def tools(self):
            return offer

    @asynccontextmanager
    async def source() -> AsyncIterator[ToolSource]:
        starts.append(1)
        yield Source()

    async def fresh(arguments, turn):
        return "new"

    @tool
    async def install() -> str:
        """Install a tool."""
        spec = replace(install.spec, name="fresh")
        offer.append(Tool(spec=spec, validate=dict, run=fresh))
        return "ok"

    other = ScriptedModel()
    plugins = {"source": plugin(services=[source], tools=[install]), "other": providing(other)}
    async with open_bot(listing("source"), plugins=plugins) as bot:
        bot.model.script(call("install"), call("fresh"), "Done.")
        other.script(call("install"), call("fresh"), "Done.")
        await bot.ask("get it done")
        offer.clear()

        await assert_identical(bot)
        assert (await replay(bot, model="other")).identical
        assert [r.tools for r in other.requests] == [r.tools for r in bot.model.requests]
        assert starts == [1]


async def test_sections_come_from_the_record_and_a_transform_runs_again(mock_clock):
    looks = []

    @prompt_section("weather", per_turn=True)
    async def weather(turn):
        looks.append(1)
        return f"{len(looks)} degrees"

    @middleware(TURN, "transform")
    async def sign(turn, call_next):
        return replace(outcome := await call_next(turn), text=f"{outcome.text} -- bot")

    async with open_bot(QUIET, plugins={"p": plugin(prompt_sections=[weather], middleware=[sign])}) as bot:
        await bot.ask("how warm is it?")

        assert (await assert_identical(bot)).replayed.final_answer.endswith("-- bot")
        assert looks == [1]


async def test_new_instructions_are_shown_once_with_their_text(mock_clock, kit):
    async with open_bot(listing("kit") + 'instructions = "Be brief."\n', plugins=kit) as bot:
        bot.model.script(call("add", x=0, y=2), "2")
        await bot.ask("add up")
        await reconfigure(bot, "Be brief.", "Be kind.")
        (found,) = (await replay(bot)).differences

        assert (found.kind, found.path, found.detail) == ("message", "model", "system message 1 has changed")
        assert found.replayed.startswith("Be kind.")


async def test_a_lower_limit_shows_as_missing_steps_and_another_answer(mock_clock, kit):
    async with open_bot(QUIET + "[plugins.brain]\nmax_steps = 9\n", plugins=kit) as bot:
        bot.model.script(call("add", x=0, y=2), call("add", x=0, y=3), "5")
        await bot.ask("add up")
        await reconfigure(bot, "max_steps = 9", "max_steps = 1")
        found = (await replay(bot)).differences

        assert [each.path for each in found if each.kind == "missing" and "budget" not in each.path] == ["tool#2"]
        assert (found[-1].kind, found[-1].detail, found[-1].recorded) == ("answer", "completed became max_steps", "5")


async def test_another_strategy_stops_at_its_first_new_step_and_a_lost_tool_is_named(mock_clock, kit):
    async with open_bot(FULL.replace("full", "fast"), plugins=kit) as bot:
        await bot.ask("hello there")
        await reconfigure(bot, ', "kit"', "")
        assert [each.detail for each in (await replay(bot)).differences] == ["the tool add is gone"]
        await reconfigure(bot, "fast", "full")
        found = await replay(bot)

        assert ("new", "perceive/model") in [(each.kind, each.path) for each in found.differences]
        assert found.notes == ("The replay stopped at perceive/model, for which the record has no result.",)


def providing(model):
    @asynccontextmanager
    async def open_model() -> AsyncIterator[Model]:
        yield model

    return plugin(manifest=Manifest(scope="process"), services=[open_model])


def listing(name):
    return QUIET + f'[agents.bot]\nextends = "standard"\nplugins = ["model", "chat", "{name}"]\n'


async def test_another_model_gets_the_recorded_results_and_no_tool_runs(mock_clock, kit, ran):
    other = ScriptedModel()
    other.profile = replace(other.profile, name="other", prices=Prices(output=1e6))
    other.script([call("add", y=2, x=0), call("add", x=9, y=9)], "Two it is.")
    async with open_bot(listing("kit"), plugins=kit | {"other": providing(other)}) as bot:
        bot.model.script(call("add", x=0, y=2), "2")
        await bot.ask("add up")
        await bot.advance(5)
        before = rows(bot)
        found = await replay(bot, model="other")
        matched, unmatched = (m.content for m in other.requests[1].messages if m.role == "tool")

        assert ("\n2\n" in matched, "Not run" in unmatched) == (True, True)
        assert [each.kind for each in found.differences] == ["new", "answer"]
        assert (found.recorded.final_answer, found.replayed.final_answer) == ("2", "Two it is.")
        assert found.replayed.usage.cost == 3
        assert (ran, rows(bot), len(bot.model.requests)) == ([(0, 2)], before, 2)


async def test_another_model_may_go_its_own_way_or_be_down(mock_clock):
    other = ScriptedModel()
    other.script(call("plan_task"))
    other.otherwise = playing()
    async with open_bot(listing("model"), plugins={"other": providing(other)}) as bot:
        await bot.ask("hello there")
        assert (await replay(bot, model="other")).replayed.final_answer == "All done."
        other.otherwise = ModelUnavailable("down")
        assert (await replay(bot, model="other")).replayed.termination_reason == "model_unavailable"
        with pytest.raises(InputError, match="needs one Model"):
            await replay(bot, model="journal")
        with pytest.raises(InputError, match="othr"):
            await replay(bot, model="othr")


async def test_a_small_window_is_fitted_the_same_after_later_summaries_and_a_reset(mock_clock):
    async with open_bot(QUIET) as bot:
        bot.model.profile = replace(bot.model.profile, context_tokens=2000, answer_tokens=200)
        bot.model.otherwise = "Noted, and many thanks. " * 10
        records = []
        for number in range(36):
            await bot.ask(f"fact {number}: " + f"the quick brown fox {number} " * 15, sender="owner")
            records.append(await newest(bot))
            await bot.advance(600)
        await bot.ask("/reset", sender="owner")
        bot.model.profile = replace(bot.model.profile, context_tokens=9000)

        assert "summary" in {request.stage for request in bot.model.asides}
        for record in records[::5]:
            await assert_identical(bot, record)


async def test_a_skill_that_the_task_installed_changes_nothing(mock_clock, tmp_path):
    (skill := tmp_path / "team/tea/SKILL.md").parent.mkdir(parents=True)
    skill.write_text("---\nname: tea\ndescription: Brewing tea\n---\nSteep for three minutes.\n")
    toml = OPEN + 'rules = [{ action = "skill_install", permission = "allow" }]\n' + NO_PRE_REPLY
    async with open_bot(toml + '[plugins.skills]\nsources.team = "team"\n', folder=tmp_path) as bot:
        bot.model.script(call("skill_install", name="tea"), call("load_skill", name="tea"), "Three minutes.")
        await bot.say("make tea", sender="owner")
        await reply(bot)
        assert "Steep" in bot.model.requests[-1].messages[-1].content
        await bot.restart()

        await assert_identical(bot)


async def test_later_words_in_another_language_do_not_change_a_replay(mock_clock):
    async with open_bot(QUIET) as bot:
        await bot.ask("42")
        first = await newest(bot)
        await bot.ask("今天天气怎么样")
        await assert_identical(bot, first)
