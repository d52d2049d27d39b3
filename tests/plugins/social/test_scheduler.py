"""Schedules: what is sent when they are due, with whose rights, and how often."""

import re

import pytest
from bots import briefing, prompt_text, tool_results
from recall import config, stored_bytes, use
from society import DAY, HOUR, TimedChat, instant, mentioned, sleep_until, two_agents

from hubbub.contrib.testing import call, open_bot, plugin
from hubbub.kernel import tool
from hubbub.plugins.social.scheduler.settings import Config
from hubbub.plugins.social.scheduler.times import timing_of
from hubbub.schemas import InputError, Journal, ModelError, ModelUnavailable, Sender, TurnArchive

BERLIN = '[hubbub]\ntimezone = "Europe/Berlin"\n'
pytestmark = pytest.mark.usefixtures("long_strides")


def scheduling(tables="", plugins=None, **how):
    return open_bot(config(tables, ["scheduler", *(plugins or ())]), plugins=plugins, **how)


async def add(bot, task="stretch", name="schedule_add", **arguments):
    result = await use(bot, name, task=task, **arguments)
    assert result.startswith("Scheduled"), result
    return re.search(r"\[(\w+)]", result)[1]


def counter(runs):
    @tool
    async def count(step: int = 1) -> str:
        """Count."""
        runs.append(step)
        return f"total {sum(runs)}"

    return {"counter": plugin(tools=[count])}


def rule(**keys):
    given = "".join(f", {key} = {value!r}" for key, value in keys.items())
    return f'[plugins.sandbox]\ndefault = "deny"\nrules = [{{ tool = "count", permission = "allow"{given} }}]\n'


async def test_field_report_o1_daily_at_nine_in_berlin_across_a_clock_change_on_a_utc_host(mock_clock, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    async with scheduling(BERLIN, chat=TimedChat()) as bot:
        bot.chat.clock = bot.clock
        await sleep_until(bot, "2027-03-26T12:00Z")
        await add(bot, "Post the agenda", cron="0 9 * * *", group="team")
        assert "26 March 2027, 13:00 (Europe/Berlin)" in briefing(bot.model.requests[0])
        bot.model.otherwise = "Agenda."
        await bot.advance(2 * DAY)
        await bot.restart()
        await bot.advance(DAY)
        due = ["2027-03-27T09:00+01:00", "2027-03-28T09:00+02:00", "2027-03-29T09:00+02:00"]
        assert bot.chat.arrivals("Agenda.") == pytest.approx([instant(each) for each in due], abs=1)
        assert "29 March 2027, 09:00 (Europe/Berlin)" in briefing(bot.model.requests[-1])


@pytest.mark.parametrize(
    ("start", "due"),
    [
        ("2027-03-27T12:00Z", ["2027-03-28T03:00+02:00", "2027-03-29T02:30+02:00"]),
        ("2027-10-30T12:00Z", ["2027-10-31T02:30+02:00", "2027-11-01T02:30+01:00"]),
        ("2027-10-31T02:15+01:00", ["2027-11-01T02:30+01:00", "2027-11-02T02:30+01:00"]),
    ],
)
def test_a_time_that_is_skipped_or_comes_twice_runs_once(start, due):
    timing = timing_of("", None, "30 2 * * *", "Europe/Berlin", instant(start), Config())
    assert [timing.next, timing.after(timing.next)] == [instant(each) for each in due]


@pytest.mark.parametrize(
    ("at", "due"),
    [
        ("10:00", "2027-01-15T10:00+01:00"),
        ("8:30", "2027-01-16T08:30+01:00"),
        ("１０：００", "2027-01-15T10:00+01:00"),
        ("2027-07-01 9:00", "2027-07-01T09:00+02:00"),
        ("2027-07-01t09:00z", "2027-07-01T09:00Z"),
        ("2027-07-01T09:00:00+08:00", "2027-07-01T01:00Z"),
        ("2027-03-28T02:30", "2027-03-28T03:30+02:00"),
        ("2027-10-31T02:30", "2027-10-31T02:30+02:00"),
    ],
)
def test_times_as_models_write_them(at, due):
    assert timing_of(at, None, "", "Europe/Berlin", instant("2027-01-15T08:00Z"), Config()).next == instant(due)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({}, "exactly one"),
        ({"at": "10:00", "after_seconds": 5}, "exactly one"),
        ({"at": "2020-01-01T10:00"}, "has passed. It is now Fri 2027-01-15 08:00 (UTC)"),
        ({"at": "some day"}, "is no time"),
        ({"at": "2027-02-01"}, "is no time"),
        ({"at": "0001-01-01T00:00"}, "has passed"),
        ({"at": "9999-12-31T23:59"}, "days ahead"),
        ({"after_seconds": 1e300}, "days ahead"),
        ({"cron": "every day"}, "no cron line"),
        ({"cron": "0 9 30 2 *"}, "no cron line"),
        ({"cron": "* * * * *"}, "300 seconds apart"),
        ({"cron": "0,1 9 * * *"}, "300 seconds apart"),
        ({"at": "10:00", "timezone": "../Mars"}, "no IANA time zone"),
        ({"at": "10:00", "task": " "}, "empty"),
        ({"at": "10:00", "task": "x" * 4001}, "4000 characters"),
    ],
)
async def test_bad_arguments_are_explained_and_nothing_is_kept(mock_clock, arguments, complaint):
    async with scheduling() as bot:
        assert complaint in await use(bot, "schedule_add", **{"task": "stretch", **arguments})
        assert "nothing scheduled" in await bot.ask("/schedule")


async def test_a_task_runs_once_as_a_turn_in_its_chat_and_mentions_its_creator(mock_clock):
    async with scheduling() as bot:
        await add(bot, "Sum up the day", after_seconds=600, sender="ann", group="team")
        await bot.restart(downtime=100)
        bot.model.script("Here is the day.")
        sent = await bot.reply(within=600)
        assert (sent.chat_id, sent.text.strip(), mentioned(sent)) == ("team", "Here is the day.", ["ann"])
        assert "Sum up the day" in bot.model.requests[-1].messages[-1].content
        [record] = await (await bot.app.get(TurnArchive)).recent(1)
        assert record.origin == "schedule"
        assert (await (await bot.app.get(Journal)).replay(record.id)).identical
        await bot.restart()
        await bot.advance(DAY)
        assert len(bot.chat.sent) == 2


async def test_a_reminder_arrives_despite_quiet_hours_a_spent_cap_and_an_outage(mock_clock):
    tables = '[plugins.reply_policy]\nquiet_hours = ["09:00-24:00"]\nquiet_when_called = true\n'
    async with scheduling(tables) as bot:
        await add(bot, "take {the} pills", at="10:00", reminder=True, sender="ann", group="team")
        bot.path.write_text(config(f"{tables}[plugins.spending.agent]\ntokens = 1\n", ["scheduler"]))
        await bot.restart()
        bot.model.otherwise, asked = ModelUnavailable("down"), len(bot.model.requests)
        sent = await bot.reply(within=3 * HOUR)
        assert (sent.text.strip(), mentioned(sent)) == ("Reminder: take {the} pills", ["ann"])
        assert bot.clock.now() == pytest.approx(instant("2027-01-15T10:00Z"), abs=1)
        assert len(bot.model.requests) == asked


@pytest.mark.parametrize("trouble", [ModelUnavailable("down"), ModelError("bad key"), RuntimeError("bug"), "", "cap"])
async def test_a_task_that_cannot_be_worked_on_arrives_as_a_reminder_and_can_be_run_again(mock_clock, trouble):
    async with scheduling() as bot:
        name = await add(bot, "water the plants", after_seconds=100, sender="ann", group="team")
        if trouble == "cap":
            bot.path.write_text(config("[plugins.spending.agent]\ntokens = 1\n", ["scheduler"]))
            await bot.restart()
        bot.model.otherwise = trouble
        await bot.advance(140)
        [sent] = [sent for sent in bot.chat.sent if "Reminder: water the plants" in sent.text]
        assert mentioned(sent) == ["ann"]
        assert f"/schedule run {name}" in sent.text
        assert not any("my model" in text for text in bot.chat.texts())
        bot.path.write_text(config("", ["scheduler"]))
        await bot.restart()
        bot.model.otherwise = "Watered."
        await bot.say(f"/schedule run {name}", sender="ann", group="team")
        await bot.advance(HOUR)
        assert sum("Watered." in text for text in bot.chat.texts()) == 1


@pytest.mark.parametrize(("missed", "repeats"), [("once", 1), ("skip", 0)])
async def test_missed_runs(mock_clock, missed, repeats):
    async with scheduling(f'[plugins.scheduler]\nmissed = "{missed}"\n') as bot:
        await add(bot, "daily", cron="0 9 * * *", reminder=True)
        await add(bot, "single", at="09:00", reminder=True)
        await sleep_until(bot, "2027-01-20T12:00Z")
        await bot.advance(HOUR)
        late = "(This is late: it was due Fri 2027-01-15 09:00 (UTC).)"
        assert sorted(bot.chat.texts()[2:]) == [*[f"Reminder: daily\n{late}"] * repeats, f"Reminder: single\n{late}"]
        await sleep_until(bot, "2027-01-23T09:02Z")  # within the grace of the last one
        await bot.advance(HOUR)
        assert bot.chat.texts()[3 + repeats :] == ["Reminder: daily"]


async def test_a_wall_clock_that_jumps_back_repeats_nothing_and_one_that_jumps_ahead_loses_nothing(mock_clock):
    async with scheduling() as bot:
        await add(bot, cron="0 9 * * *", reminder=True)
        await bot.advance(2 * HOUR)
        bot.clock._epoch -= 3 * HOUR
        await bot.advance(6 * HOUR)
        assert len(bot.chat.sent) == 2
        bot.clock._epoch += DAY
        await bot.advance(HOUR)
        assert len(bot.chat.sent) == 3


async def test_list_pause_resume_run_and_delete(mock_clock):
    async with scheduling() as bot:

        async def reminders_within(seconds):
            before = len(bot.chat.sent)
            await bot.advance(seconds)
            return len([await bot.reply() for _ in bot.chat.sent[before:]])

        name = await add(bot, cron="@hourly", reminder=True)
        assert await use(bot, "schedule_list") == f"[{name}] stretch (0 * * * *, next Fri 2027-01-15 09:00 (UTC))"
        assert "paused" in await use(bot, "schedule_pause", id=f"[{name.upper()}]")
        await bot.restart()
        assert await reminders_within(3 * HOUR) == 0
        assert await bot.ask(f"/schedule run {name}") in ("It runs now.", "Reminder: stretch")
        await bot.reply()
        assert "next Fri 2027-01-15 12:00" in await use(bot, "schedule_resume", id=name)
        assert await reminders_within(2 * HOUR) == 2
        assert await use(bot, "schedule_delete", id=name) == "Deleted."
        assert await reminders_within(DAY) == 0


async def test_running_a_single_one_now_uses_it_up(mock_clock):
    async with scheduling() as bot:
        name = await add(bot, after_seconds=HOUR, reminder=True)
        bot.model.script(call("schedule_run", id=name), "Done.")
        await bot.say("now please")
        await bot.advance(DAY)
        assert bot.chat.texts().count("Reminder: stretch") == 1


async def test_people_see_and_change_only_their_own_and_only_in_its_chat(mock_clock):
    async with scheduling() as bot:
        secret = await add(bot, "see the doctor", after_seconds=DAY, sender="ann")
        shared = await add(bot, "book a room", after_seconds=DAY, sender="ann", group="team")
        assert "doctor" not in await use(bot, "schedule_list", sender="ann", group="team")
        assert "nothing scheduled" in await use(bot, "schedule_list", sender="bob", group="team")
        assert "None of your" in await use(bot, "schedule_delete", id=shared, sender="bob", group="team")
        assert "None of your" in await bot.ask(f"/schedule pause {secret}", sender="owner", group="team")
        assert await bot.ask(f"/schedule delete {shared}", sender="owner", group="team") == "Deleted."
        assert "pause, resume" in await bot.ask("/schedule what", sender="bob")


async def test_the_quota_holds_across_chats_and_within_one_round(mock_clock):
    async with scheduling("[plugins.scheduler]\nmax_per_user = 2\n") as bot:
        await add(bot, after_seconds=100, reminder=True, group="one")
        bot.model.script([call("schedule_add", task=f"t{n}", after_seconds=DAY) for n in range(3)], "Done.")
        await bot.ask("three more")
        assert sum("can have 2 schedules" in result for result in tool_results(bot.model.requests[-1])) == 2
        await add(bot, after_seconds=DAY, sender="other")
        await bot.reply(within=200)
        await add(bot, after_seconds=DAY)


async def test_a_scheduled_turn_cannot_schedule(mock_clock):
    async with scheduling() as bot:
        await add(bot, after_seconds=10)
        bot.model.script(call("schedule_add", task="again", after_seconds=10), "No.")
        await bot.reply()
        assert not any("schedule" in spec.name for request in bot.model.requests[-2:] for spec in request.tools)
        assert "Only a person's message" in tool_results(bot.model.requests[-1])[-1]


async def test_runs_do_not_pile_up_behind_one_that_waits(mock_clock):
    async with scheduling("[plugins.brain]\nask_seconds = 7000\n") as bot:
        await add(bot, cron="*/10 * * * *")
        bot.model.script(call("ask_user", question="Which?"))
        bot.model.otherwise = "Ran."
        await bot.advance(7000 + 700)
        assert bot.chat.texts() == ["Done.", "Which?", "Ran."]


@pytest.mark.parametrize("name", ["schedule_add", "schedule_call"])
async def test_it_has_its_creators_rights_as_they_are_when_it_runs(mock_clock, name):
    runs = []
    tables = '[roles]\nstaff = ["chat:role:admin"]\n' + rule(roles=["staff"])
    async with scheduling(tables, counter(runs)) as bot:
        how = {"tool": "count"} if name == "schedule_call" else {}
        await add(bot, name=name, cron="@hourly", sender=Sender(id="ann", roles=("admin",)), group="team", **how)
        bot.model.otherwise = lambda request: "Over." if request.messages[-1].role == "tool" else call("count")
        await bot.advance(HOUR + 60)
        await bot.say("I was demoted", sender="ann", group="team")
        await bot.advance(HOUR)
        assert runs == [1]


async def test_a_blocked_creators_schedules_stay_silent(mock_clock):
    async with scheduling() as bot:
        await add(bot, cron="@hourly", reminder=True, sender="ann", group="team")
        await bot.ask("/block ann", sender="owner", group="team")
        await bot.advance(3 * HOUR)
        assert len(bot.chat.sent) == 2


async def test_a_call_that_is_put_off_runs_exactly_then_and_needs_no_model(mock_clock):
    runs = []
    async with scheduling(rule(), counter(runs)) as bot:
        await add(bot, "The count", "schedule_call", tool="count", arguments={"step": 5}, after_seconds=HOUR)
        bot.model.otherwise = ModelUnavailable("down")
        await bot.restart(downtime=60)
        assert runs == []
        assert (await bot.reply(within=HOUR)).text == "The count\ntotal 5"


async def test_a_call_that_runs_now_is_delivered_later(mock_clock):
    runs = []
    async with scheduling(rule(), counter(runs)) as bot:
        await add(bot, "The count", "schedule_call", tool="count", after_seconds=HOUR, run_now=True)
        assert runs == [1]
        assert "total" not in prompt_text(bot.model.requests[-1]) + await bot.ask("/schedule")
        await bot.restart(downtime=60)
        assert (await bot.reply(within=HOUR)).text == "Reminder: The count\ntotal 1"
        assert runs == [1]


@pytest.mark.parametrize("run_now", [True, False])
async def test_a_call_that_needs_approval_asks_when_it_runs(mock_clock, run_now):
    runs = []
    async with scheduling("", counter(runs)) as bot:
        bot.model.script(call("schedule_call", task="Count", tool="count", after_seconds=100, run_now=run_now), "Done.")
        await bot.say("count later", sender="owner")
        await bot.advance(101)
        [code] = re.findall(r"/approve (\w+)", "\n".join(bot.chat.texts()))
        assert runs == []
        await bot.restart()
        await bot.say(f"/approve {code}", sender="owner")
        await bot.advance(200)
        assert runs == [1]
        assert sum("Count\ntotal 1" in text for text in bot.chat.texts()) == 1


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"tool": "cuont"}, "`count`"),
        ({"tool": "schedule_add"}, "no tool 'schedule_add' that can be put off"),
        ({"tool": "count", "arguments": {"step": "many"}}, "arguments for count are wrong"),
        ({"tool": "count", "run_now": True, "at": "10:00"}, "exactly one"),
        ({"tool": "count", "run_now": True, "at": "never"}, "is no time"),
        ({"tool": "count", "run_now": True, "cron": "@daily"}, "takes no cron"),
    ],
)
async def test_a_bad_call_is_refused_before_anything_runs(mock_clock, arguments, complaint):
    runs = []
    async with scheduling(rule(), counter(runs)) as bot:
        assert complaint in await use(bot, "schedule_call", task="x", after_seconds=5, **arguments)
        await bot.advance(60)
        assert runs == []


async def test_memory_shows_them_and_forget_erases_them(mock_clock, tmp_path):
    async with scheduling(folder=tmp_path) as bot:
        await add(bot, "feed the axolotl", after_seconds=HOUR, reminder=True, sender="ann", group="team")
        assert "Scheduled in chat:team" in await bot.ask("/memory", sender="ann")
        await bot.ask("/forget", sender="ann")
        await bot.advance(DAY)
        assert not any("Reminder" in text for text in bot.chat.texts())
    assert b"axolotl" not in stored_bytes(tmp_path)


async def test_a_reminder_is_in_the_language_that_it_was_asked_in(mock_clock):
    async with scheduling() as bot:
        bot.model.script(call("schedule_add", task="喝水", after_seconds=60, reminder=True), "好的")
        await bot.ask("一分钟后提醒我喝水")
        assert (await bot.reply(within=70)).text == "提醒：喝水"


def test_a_zone_of_its_own():
    timing = timing_of("", None, "0 9 * * MON", "Asia/Tokyo", instant("2027-01-15T08:00Z"), Config())
    assert timing.next == instant("2027-01-18T09:00+09:00")
    with pytest.raises(InputError, match="IANA"):
        timing_of("09:00", None, "", "", 0, Config())


@pytest.mark.parametrize("nothing", [None, "", "null", "None"])
async def test_a_weak_model_may_fill_in_every_argument(mock_clock, nothing):
    async with scheduling() as bot:
        await add(bot, at="09:00", after_seconds=0, cron=nothing, timezone=nothing)
        await add(bot, at=nothing, after_seconds=None, cron="@yearly", timezone=nothing)


async def test_a_task_is_put_to_the_model_in_the_language_that_it_was_asked_in(mock_clock):
    async with scheduling() as bot:
        bot.model.script(call("schedule_add", task="总结今天", after_seconds=60), "好的")
        await bot.ask("一分钟后总结今天")
        await bot.reply(within=70)
        assert "到时间了" in bot.model.requests[-1].messages[-1].content


async def test_its_creators_next_turn_knows_of_a_reminder(mock_clock):
    async with scheduling() as bot:
        await add(bot, "take the pills", after_seconds=100, reminder=True, sender="ann", group="team")
        await bot.reply(within=200)
        for sender, knows in (("bob", False), ("ann", True), ("ann", False)):
            await bot.ask("again in ten minutes", sender=sender, group="team")
            assert ("Reminder: take the pills" in prompt_text(bot.model.requests[-1])) == knows


async def test_running_one_by_hand_cannot_flood_a_chat(mock_clock):
    async with scheduling() as bot:
        name = await add(bot, cron="@daily", reminder=True)
        for _ in range(10):
            await bot.say(f"/schedule run {name}")
            await bot.advance(10)
        assert bot.chat.texts().count("Reminder: stretch") == 2


async def test_a_schedule_in_a_thread_loses_a_role_that_its_creator_lost_in_the_channel(mock_clock):
    runs = []
    async with scheduling('[roles]\nstaff = ["chat:role:admin"]\n' + rule(roles=["staff"]), counter(runs)) as bot:
        bot.model.script(call("schedule_call", task="Count", tool="count", cron="@hourly"), "Done.")
        await bot.ask("hourly", sender=Sender(id="ann", roles=("admin",)), group="team", thread="t1")
        await bot.advance(HOUR + 60)
        await bot.say("I was demoted", sender="ann", group="team")
        await bot.advance(HOUR)
        assert runs == [1]


async def test_with_several_agents_the_command_has_one_answer(mock_clock):
    async with open_bot(two_agents("", ["scheduler"])) as bot:
        bot.model.script(call("schedule_add", task="stretch", cron="@daily", reminder=True), "Done.")
        await bot.ask("bo, remind me daily", group="team", mention=False)
        name = re.fullmatch(r"\[(\w+)] stretch .*", await bot.ask("/schedule", group="team"))[1]
        assert await bot.ask(f"/schedule run {name}", group="team") == "It runs now."
        assert "Reminder: stretch" in (await bot.reply(within=700)).text
        assert await bot.ask(f"/schedule delete {name}", group="team") == "Deleted."
        await bot.advance(DAY)
        assert len(bot.chat.sent) == 5
