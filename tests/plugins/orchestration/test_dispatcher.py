"""A dispatched task's life."""

import itertools

import pytest
from bots import prompt_text
from crew import open_crew

from hubbub.schemas import Bus, Conflict, InputError, TaskChanged

ONE_AT_A_TIME = "[plugins.registry]\nmax_concurrent = 1\n"


async def test_a_task_goes_through_retry_with_growing_pauses(mock_clock):
    async with open_crew() as crew:
        seen = []

        async def note(_, event):
            seen.append(event.status)

        async with (await crew.bot.app.get(Bus)).subscribe("task.changed.*", TaskChanged, note):
            report = await crew.done(await crew.submit("flaky", {"failures": 3}, retries=3))
        assert (report.status, report.attempts, report.outputs, report.error) == ("COMPLETED", 4, {"tries": 4}, "")
        assert [status for status, _ in itertools.groupby(seen)] == [
            "PENDING",
            *["RUNNING", "RETRY"] * 3,
            "RUNNING",
            "COMPLETED",
        ]
        assert [round(b - a) for a, b in itertools.pairwise(crew.work.times)] == [1, 2, 4]


async def test_a_poison_task_ends_among_the_dead_letters_and_can_be_retried(mock_clock):
    async with open_crew() as crew:
        dispatcher, task = await crew.dispatcher(), await crew.submit("flaky", {"failures": 3})
        report = await crew.done(task)
        assert (report.status, report.attempts, report.error) == ("FAILED", 3, "OSError: the line is down")
        assert await dispatcher.recent(10, dead=True) == [report]
        await dispatcher.retry(task)
        assert (await crew.done(task)).status == "COMPLETED"
        assert await dispatcher.recent(10, dead=True) == []
        with pytest.raises(InputError, match="only one that has FAILED"):
            await dispatcher.retry(task)


@pytest.mark.parametrize(
    ("task_type", "inputs", "error"),
    [("refuse", {}, "never"), ("add", {"x": "many"}, "x: Input should be"), ("text", {"words": "hi"}, "one input")],
)
async def test_what_cannot_succeed_is_not_tried_again(mock_clock, task_type, inputs, error):
    async with open_crew() as crew:
        report = await crew.done(await crew.submit(task_type, inputs))
        assert (report.status, report.attempts) == ("FAILED", 1)
        assert error in report.error


async def test_the_highest_priority_goes_first(mock_clock):
    async with open_crew(ONE_AT_A_TIME) as crew:
        given = [("first", 0), ("low", 1), ("mid", 5), ("top", 9), ("mid too", 5)]
        await crew.done(*[await crew.submit("nap", {"name": n}, priority=p, agent_name="bot") for n, p in given])
        assert crew.work.log == ["first", "top", "mid", "mid too", "low"]


async def test_a_stream_of_urgent_tasks_starves_nobody(mock_clock):
    async with open_crew(ONE_AT_A_TIME) as crew:
        urgent = {"input_data": {"seconds": 30}, "priority": 9, "agent_name": "bot"}
        await crew.submit("nap", **urgent)
        patient = await crew.submit("nap", {"seconds": 1}, priority=0, agent_name="bot")
        for _ in range(21):
            await crew.submit("nap", **urgent)
            await crew.bot.advance(30)
        report = await crew.get(patient)
        assert report.status == "COMPLETED"
        assert report.changed_at - report.created_at > 540


async def test_with_no_name_any_agent_that_has_the_action_takes_it(mock_clock):
    async with open_crew(ONE_AT_A_TIME) as crew:
        reports = await crew.done(*[await crew.submit("nap") for _ in range(2)])
        assert {report.agent_name for report in reports} == {r.outputs["agent"] for r in reports} == {"bot", "spare"}
        assert max(report.changed_at - report.created_at for report in reports) < 11


async def test_submission_is_idempotent(mock_clock):
    async with open_crew() as crew:
        for _ in range(2):
            await crew.done(await crew.submit("echo", {"value": {"a": 1, "b": 2}}, task_id="same"))
        await crew.submit("echo", {"value": {"b": 2, "a": 1}}, task_id="same")
        assert len(crew.work.log) == 1
        with pytest.raises(Conflict, match="another task has the id"):
            await crew.submit("echo", {"value": 2}, task_id="same")


async def test_cancelling_stops_a_running_task_and_keeps_a_waiting_one_from_starting(mock_clock):
    async with open_crew(ONE_AT_A_TIME) as crew:
        tasks = [await crew.submit("nap", {"name": name}, agent_name="bot") for name in "ab"]
        for task in reversed(tasks):
            await (await crew.dispatcher()).cancel(task)
        await crew.bot.advance(30)
        assert (crew.work.log, crew.work.stopped) == (["a"], ["a"])
        assert [report.status for report in await crew.done(*tasks)] == ["CANCELLED"] * 2


async def test_each_attempt_has_its_time_limit(mock_clock):
    async with open_crew() as crew:
        report = await crew.done(await crew.submit("nap", {"name": "a"}, timeout_seconds=3, retries=1))
        assert (report.status, report.error, crew.work.stopped) == ("FAILED", "it took longer than its 3 s", ["a"] * 2)


async def test_a_long_task_keeps_its_claim(mock_clock):
    async with open_crew() as crew:
        assert (await crew.done(await crew.submit("nap", {"name": "a", "seconds": 100}))).status == "COMPLETED"
        assert crew.work.log == ["a"]


async def test_a_restart_uses_no_try(mock_clock):
    async with open_crew() as crew:
        task = await crew.submit("nap", retries=0)
        await crew.bot.restart()
        report = await crew.done(task)
        assert (report.status, report.attempts) == ("COMPLETED", 1)


async def test_every_agent_takes_free_text_and_says_nothing_in_a_chat(mock_clock):
    async with open_crew() as crew:
        crew.bot.model.script("Forty-two.")
        report = await crew.done(await crew.submit("text", {"text": "What is it all for?"}, agent_name="idle"))
        assert report.outputs == {"text": "Forty-two."}
        assert "What is it all for?" in prompt_text(crew.bot.model.requests[0])
        assert crew.bot.chat.sent == []


async def test_gathering_can_give_up(mock_clock):
    async with open_crew() as crew:
        tasks = [await crew.submit("nap"), await crew.submit("add", {"x": 2})]
        slow, quick = await crew.waiting((await crew.dispatcher()).gather, tasks, 3)
        assert (slow.status, quick.outputs) == ("RUNNING", {"result": 3})


@pytest.mark.parametrize(
    ("how", "error"),
    [
        ({"task_type": "ad"}, "no agent has the action `ad`.*add"),
        ({"agent_name": "idle"}, "the agent idle has no action `add`"),
        ({"agent_name": "spar"}, "there is no agent `spar`.*spare"),
        ({"priority": 10}, "priority is 0 to 9"),
        ({"timeout_seconds": float("nan")}, "timeout_seconds is above 0"),
        ({"task_id": "a\0b"}, "printable"),
        ({"input_data": {"x": object()}}, "must be JSON"),
        ({"input_data": {"x": "x" * 2**22}}, "max_data_bytes"),
        ({"callback_url": "https://example.com/"}, "set `callback_secret`"),
    ],
)
async def test_a_bad_submission_names_its_fault(mock_clock, how, error):
    async with open_crew() as crew:
        with pytest.raises(InputError, match=error):
            await crew.submit(**{"task_type": "add"} | how)
        assert await (await crew.dispatcher()).recent(1) == []
