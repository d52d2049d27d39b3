import pytest
import trio
from bots import NO_PRE_REPLY, OPEN, fate_of, tool_results

from hubbub.contrib.testing import call, open_bot, plugin
from hubbub.kernel import Injected, tool
from hubbub.schemas import Journal, Store, Table, Turn, TurnArchive, Turns

COUNTS = Table("test", "counts", int)


@tool
async def confirm(turn: Turn) -> str:
    """Ask the user."""
    await turn.say("intro", "One moment.")
    answer = await turn.ask("sure", "Are you sure?", 600)
    return answer.text if answer else "no answer"


@tool
async def await_signal(turn: Turn, store: Injected[Store]) -> str:
    """Count, and then wait for a signal."""

    async def count():
        old = await store.get(COUNTS, ("runs",))
        turn.batch.put(COUNTS, ("runs",), old.value + 1 if old else 1)

    await turn.step("count", type(None), count)
    before = await turn.now("before")
    value = await turn.wait("go", "the-key", int, 600)
    return f"{value} after {await turn.now('after') - before:.0f} s"


TOOLS = {"x": plugin(tools=[confirm, await_signal])}


async def test_a_question_frees_its_slot_and_its_answer_bypasses_the_lane_across_a_restart(mock_clock):
    async with open_bot(OPEN + "[plugins.turns]\nmax_running = 1", plugins=TOOLS) as bot:
        bot.model.script([1, call("confirm")])
        await bot.say("do it")
        await bot.say("said before the question")
        await bot.advance(5)
        (record,) = await (await bot.app.get(TurnArchive)).recent(5)
        assert (await (await bot.app.get(Journal)).result(record.id)).status == "PAUSED"
        await bot.say("hi", sender="other")
        assert not (await bot.app.get(Turns))._workers
        await bot.restart()
        await bot.say("yes")
        assert bot.chat.texts("other") == ["echo: hi"]
        assert bot.chat.texts("user") == ["One moment.", "Are you sure?", "echo: yes", "echo: said before the question"]


async def test_a_wait_ends_at_its_deadline_even_if_that_passed_while_the_bot_was_down(mock_clock):
    async with open_bot(OPEN, plugins=TOOLS) as bot:
        bot.model.script(call("await_signal"))
        await bot.say("go")
        await bot.restart(downtime=1000)
        assert not await (await bot.app.get(Turns)).wake("the-key", 7)
        assert (await bot.reply()).text == "echo: None after 1000 s"


async def test_a_signal_resumes_a_turn_once_and_its_earlier_steps_do_not_run_again(mock_clock):
    async with open_bot(OPEN, plugins=TOOLS) as bot:
        bot.model.script(call("await_signal"))
        await bot.say("go")
        await bot.restart(downtime=30)
        turns = await bot.app.get(Turns)
        assert [await turns.wake("the-key", 7), await turns.wake("the-key", 8)] == [True, False]
        assert (await bot.reply()).text == "echo: 7 after 30 s"
        assert len(bot.model.requests) == 2
        assert (await (await bot.app.get(Store)).get(COUNTS, ("runs",))).value == 1


async def test_stop_ends_a_suspended_turn_and_its_wait(mock_clock):
    async with open_bot(OPEN, plugins=TOOLS) as bot:
        bot.model.script(call("await_signal"))
        event = await bot.say("go")
        assert await bot.ask("/stop") == "Stopped."
        assert not await (await bot.app.get(Turns)).wake("the-key", 7)
        assert (await fate_of(bot, event)).status == "cancelled"
        assert await bot.ask("next") == "echo: next"


@pytest.mark.parametrize(
    ("seconds", "idempotent", "runs", "result"),
    [(2, False, 1, "done"), (30, False, 1, "The outcome is unknown"), (30, True, 2, "done")],
    ids=["a short tool may finish", "unknown", "idempotent"],
)
async def test_a_tool_that_a_shutdown_interrupts_runs_again_only_if_idempotent(
    mock_clock, seconds, idempotent, runs, result
):
    started = []

    @tool(idempotent=idempotent)
    async def work() -> str:
        """Work."""
        started.append(1)
        await trio.sleep(seconds)
        return "done"

    async with open_bot(OPEN + NO_PRE_REPLY, plugins={"x": plugin(tools=[work])}) as bot:
        bot.model.script(call("work"))
        await bot.say("go")
        await bot.restart()
        await bot.reply()
        assert len(started) == runs
        assert tool_results(bot.model.requests[-1])[0].startswith(result)


async def test_of_two_turns_that_wait_on_one_key_neither_hangs(mock_clock):
    together = trio.Event()

    @tool
    async def hold(turn: Turn) -> object:
        """Wait."""
        await together.wait()
        return await turn.wait("go", "shared", int, 60)

    async with open_bot(OPEN, plugins={"x": plugin(tools=[hold])}) as bot:
        bot.model.script(call("hold"), call("hold"))
        for sender in "ab":
            await bot.say("go", sender=sender)
        together.set()
        await bot.advance(100)
        assert len(bot.chat.sent) == 2


async def test_a_tool_that_fails_commits_none_of_its_writes(mock_clock):
    @tool
    async def move(turn: Turn) -> None:
        """Move money."""
        turn.batch.put(COUNTS, ("debit",), 1)
        raise RuntimeError("before the credit")

    async with open_bot(OPEN, plugins={"x": plugin(tools=[move])}) as bot:
        bot.model.script(call("move"))
        await bot.ask("go")
        assert not await (await bot.app.get(Store)).get(COUNTS, ("debit",))


async def test_the_answer_to_one_agents_question_is_no_message_for_another(mock_clock):
    agents = '[agents.a]\nextends = "standard"\nplugins = ["model", "chat", "x"]\n[agents.beta]\nextends = "a"'
    async with open_bot(OPEN + agents, plugins=TOOLS) as bot:
        bot.model.script(call("confirm"))
        await bot.say("beta, do it")
        await bot.say("yes")
        assert bot.chat.texts() == ["One moment.", "Are you sure?", "echo: yes"]


async def test_a_wait_that_a_resumed_turn_passes_by_does_not_keep_waking_it(mock_clock):
    runs = []

    @tool(read_only=True)
    async def enquire(first: bool, turn: Turn) -> None:
        """Ask."""
        runs.append(first)
        if runs.count(True) == 1 or not first:
            await turn.ask("which", "Which?", 60)

    async with open_bot(OPEN, plugins={"x": plugin(tools=[enquire])}) as bot:
        bot.model.script(call("enquire", first=True), call("enquire", first=False), "Done.")
        await bot.ask("go")
        await bot.ask("this one")
        assert await bot.ask("that one") == "Done."
        assert runs == [True, True, False, False]
