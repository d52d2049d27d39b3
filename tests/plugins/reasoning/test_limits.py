import itertools

import pytest
import trio
from bots import NO_PRE_REPLY, OPEN, fate_of, result_of, tool_results
from groups import served, verdict_on
from minds import UNMET, asked, plan, playing

from hubbub.contrib.testing import call, open_bot, plugin
from hubbub.kernel import tool
from hubbub.schemas import Journal, Mind, ModelUnavailable, Outcome, Strategy, ToolError, TurnArchive


@tool(timeout_seconds=600)
async def work(job: str, seconds: float = 0) -> str:
    """Work."""
    await trio.sleep(seconds)
    if job.startswith("bad"):
        raise ToolError("It broke.")
    return f"did {job}"


class Stuck(Strategy):
    name = "stuck"

    async def run(self, mind: Mind) -> Outcome:
        await trio.sleep_forever()


def limited(settings="", more=""):
    toml = f"{OPEN}{NO_PRE_REPLY}{more}\n[plugins.brain]\n{settings}"
    return open_bot(toml, plugins={"x": plugin(tools=[work], services=[Stuck])})


async def ending(bot, seconds=0):
    event = await bot.say("go")
    await bot.advance(seconds)
    return await result_of(bot, event)


@pytest.mark.parametrize(
    ("jobs", "reason", "calls"),
    [
        ([f"job {number}" for number in range(99)], "max_steps", 15),
        (["job 0", "bad 1", "bad 2", "job 3", "bad 4", "bad 5", "bad 6", "job 7"], "max_consecutive_failures", 7),
        (["job 0", "job 1"] * 9, "repeated_call", 5),
    ],
)
@pytest.mark.parametrize("strategy", ["auto", "full"])
async def test_each_limit_has_its_reason_and_tells_what_was_achieved(mock_clock, jobs, reason, calls, strategy):
    async with limited(f'strategy = "{strategy}"') as bot:
        moves = [call("work", job=job) for job in jobs]
        failed = {"goal_met": False, "credible": True, "replan": False}
        made = moves[: calls + (reason == "max_steps")]  # the call that is one too many does not run
        play = playing(
            {"a": moves},
            plan=[plan("a"), plan()],
            reflect=[failed],
            reply=[*made, ""],
        )
        bot.model.otherwise = play if strategy == "auto" else lambda r: "" if r.stage == "reply" else play(r)
        result = await ending(bot)
        assert (result.status, result.termination_reason) == ("FAILED", reason)
        assert sum(step["kind"] == "tool" for step in result.steps) == calls
        assert "work: did job" in result.final_answer
        assert bot.chat.texts() == [result.final_answer]


async def test_calls_that_fail_together_count_once_and_polling_is_no_repeat(mock_clock):
    counter = itertools.count()

    @tool
    async def poll() -> int:
        """Poll."""
        return next(counter)

    async with open_bot(OPEN, plugins={"x": plugin(tools=[work, poll])}) as bot:
        bot.model.script([call("work", job=f"bad {n}") for n in range(4)], *[call("poll")] * 5, "Done.")
        assert await bot.ask("go") == "Done."


async def test_a_silent_model_meets_the_heartbeat(mock_clock):
    async with limited() as bot:
        bot.model.script(call("work", job="a"), [600, "late"])
        result = await ending(bot, 61)
        assert (result.termination_reason, result.final_answer.splitlines()[1]) == (
            "heartbeat_timeout",
            "- work: did a",
        )


async def test_so_does_a_strategy_that_hangs(mock_clock):
    async with limited('strategy = "stuck"') as bot:
        assert (await ending(bot, 61)).termination_reason == "heartbeat_timeout"


@pytest.mark.parametrize(
    "script",
    [
        [[50, "", 50, "Do", 50, "ne."]],
        [call("work", job="a", seconds=200), "Done."],
        [ModelUnavailable("down", retry_after=200), "Done."],
        [call("ask_user", question="Which?"), "Done."],
    ],
    ids=["a slow stream", "a tool within its limit", "an outage", "a person"],
)
async def test_what_does_not_count_against_the_heartbeat(mock_clock, script):
    async with limited() as bot:
        bot.model.script(*script)
        assert (await ending(bot, 700)).final_answer == "Done."


async def test_ask_user_pauses_for_that_sender_across_a_restart_and_holds_no_slot(mock_clock):
    async with open_bot(OPEN + "[plugins.turns]\nmax_running = 1") as bot:
        bot.model.script(call("ask_user", question="Which day?"), "Hello.", "Booked.")
        assert await bot.ask("book it", group="g", sender="a") == "Which day?"
        await bot.restart()
        [record] = await (await bot.app.get(TurnArchive)).recent(1)
        assert (await (await bot.app.get(Journal)).result(record.id)).status == "PAUSED"
        assert await bot.ask("Monday", group="g", sender="b") == "Hello."
        answer = await bot.say("Friday", group="g", sender="a")
        assert (await bot.reply()).text == "Booked."
        assert tool_results(bot.model.requests[-1]) == ["Friday"]
        assert (await fate_of(bot, answer)).turn_id == record.id


async def test_a_question_has_a_deadline(mock_clock):
    async with limited("ask_seconds = 30") as bot:
        bot.model.script(call("ask_user", question="Which day?"), "I need a day.")
        assert (await ending(bot, 31)).final_answer == "I need a day."
        assert tool_results(bot.model.requests[-1])[0].startswith("No answer came.")


@pytest.mark.parametrize("rounds", [1, 3])
async def test_a_task_may_use_all_its_steps_and_still_answer(mock_clock, rounds):
    async with limited(f"max_steps = {rounds}") as bot:
        bot.model.script(*[call("work", job=str(number)) for number in range(rounds)], "Done.")
        result = await ending(bot)
        assert (result.termination_reason, result.final_answer) == ("completed", "Done.")


async def test_a_limit_counts_though_a_later_step_succeeded_and_the_model_cannot_reflect(mock_clock):
    async with limited('strategy = "full"\nmax_steps = 1') as bot:
        bot.model.otherwise = playing({"a": [call("work", job="a")]}, plan=[plan("a", "b"), plan()], reflect=["Hm."])
        assert (await ending(bot)).termination_reason == "max_steps"


async def test_the_list_of_what_was_achieved_does_not_show_the_plan_that_stood_in(mock_clock):
    async with limited('strategy = "full"\nmax_steps = 1') as bot:
        bot.model.otherwise = lambda request: call("work", job="a") if request.stage == "execute" else ""
        assert (await ending(bot)).final_answer.splitlines()[1:] == ["- work: did a"]


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (["[silence] " + "This is not for me. " * 20], []),
        (["Look:\n" + "=" * 300], ["Look:"]),
        ([call("work", job="a"), call("work", job="b"), "[silence]"], ["- work: did a"]),
    ],
    ids=["with long reasons", "an answer that ends in signs", "at a limit"],
)
async def test_an_optional_turn_never_shows_the_word_for_silence_nor_loses_an_answer(mock_clock, script, said):
    async with open_bot(f"{OPEN}[plugins.brain]\nmax_steps = 1", plugins={"x": plugin(tools=[work])}) as bot:
        await served(bot)
        bot.model.script(*script)
        await verdict_on(bot, "thanks!")
        shown = "\n".join(bot.chat.texts()[1:])
        assert "[silence]" not in shown
        assert bool(shown) == bool(said)
        assert all(part in shown for part in said)


@pytest.mark.parametrize(
    "jobs",
    [["a", "save", "b", "save", "c", "save"], ["1,2,3,4", "1,3,2,4", "1, 2, 3, 4"]],
    ids=["after each new piece of work", "alike but not the same"],
)
async def test_calls_that_make_progress_are_no_repeat(mock_clock, jobs):
    @tool
    async def do(job: str) -> None:
        """Do."""

    async with open_bot(OPEN, plugins={"x": plugin(tools=[do])}) as bot:
        bot.model.script(*[call("do", job=job) for job in jobs], "Done.")
        assert await bot.ask("go") == "Done."


async def test_a_repeat_is_seen_whatever_the_order_of_its_arguments(mock_clock):
    async with limited() as bot:
        bot.model.script(*[call("work", job="a", seconds=0), call("work", seconds=0, job="a")] * 2)
        assert (await ending(bot)).termination_reason == "repeated_call"


async def test_empty_answers_count_only_in_a_row(mock_clock):
    async with limited() as bot:
        bot.model.script(*[move for job in "abc" for move in ("", call("work", job=job))], "Done.")
        assert await bot.ask("go") == "Done."


@pytest.mark.parametrize(("replies", "said"), [(["", "Done."], "Done."), ([""], "result of a")])
async def test_an_empty_final_answer_is_asked_for_again(mock_clock, replies, said):
    async with limited('strategy = "full"') as bot:
        bot.model.otherwise = playing(reply=replies)
        result = await ending(bot)
        assert (result.termination_reason, result.final_answer) == ("completed", said)


async def test_what_was_achieved_includes_the_earliest_work(mock_clock):
    async with limited() as bot:
        bot.model.script(*[call("work", job=f"job {number}") for number in range(16)], "")
        assert (await ending(bot)).final_answer.splitlines()[1:] == [f"- work: did job {n}" for n in range(15)]
        assert "did job 0" in asked(bot.model.requests[-1])


async def test_a_failed_step_is_no_achievement_but_the_model_can_say_why_it_failed(mock_clock):
    async with limited('strategy = "full"\nmax_replans = 0') as bot:
        steps = {"b": [call("work", job="pay"), "FAILED: no seat"]}
        bot.model.otherwise = playing(steps, plan=[plan("a", "b")], reflect=[UNMET], reply=[""])
        assert (await ending(bot)).final_answer.splitlines()[1:] == ["- a: result of a", "- work: did pay"]
        assert "It failed (step_failed): no seat" in asked(bot.model.requests[-1])
