import itertools

import pytest
import trio
from bots import NO_PRE_REPLY, OPEN, fate_of, result_of, tool_results
from minds import plan, playing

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
        play = playing({"a": moves}, plan=[plan("a"), plan()], reflect=[failed], reply=[*moves[:calls], ""])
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
        assert tool_results(bot.model.requests[-1]) == ["[a (id a)]: Friday"]
        assert (await fate_of(bot, answer)).turn_id == record.id


async def test_a_question_has_a_deadline(mock_clock):
    async with limited("ask_seconds = 30") as bot:
        bot.model.script(call("ask_user", question="Which day?"), "I need a day.")
        assert (await ending(bot, 31)).final_answer == "I need a day."
        assert tool_results(bot.model.requests[-1])[0].startswith("No answer came.")
