"""Reminders that people ask for in plain words. Mock time starts on Friday 2027-01-15 at 08:00 UTC."""

from datetime import UTC, datetime

import pytest
from bots import AT_ONCE
from society import HOUR

from hubbub.contrib.testing import call, open_bot
from hubbub.plugins.social.scheduler.requests import REMINDING, time_asked
from hubbub.plugins.social.scheduler.settings import Config
from hubbub.plugins.social.scheduler.times import timing_of

pytestmark = pytest.mark.usefixtures("long_strides")
NOW = datetime(2027, 1, 15, 8, tzinfo=UTC).timestamp()


def read(text):
    """The cron line, or the time, of what is set if the model calls nothing."""
    if not REMINDING.asked(text) or not (arguments := REMINDING.arguments(text)):
        return None
    timing = timing_of(arguments.get("at", ""), None, arguments.get("cron", ""), "UTC", NOW, Config())
    return timing.cron or f"{datetime.fromtimestamp(timing.next, UTC):%m-%d %H:%M}"


@pytest.mark.parametrize(
    ("text", "due"),
    [
        ("remind me in 2 hours to stretch", "01-15 10:00"),
        ("Can you remind me in an hour and a half to write the report?", "01-15 09:30"),
        ("send us a reminder in 20 minutes to eat", "01-15 08:20"),
        ("add a reminder for Monday at 10am: dentist", "01-18 10:00"),
        ("remind me in 5m", "01-15 08:05"),
        ("remind us on Monday to pay", "01-18 09:00"),
        ("tomorrow at 7pm, please remind me to call Mum", "01-16 19:00"),
        ("remind me at five to leave", "01-15 17:00"),
        ("remind me at 5 to leave", "01-15 17:00"),
        ("remind me tomorrow at 3:30 to leave", "01-16 15:30"),
        ("remind me tonight at 2 to look up", "01-16 02:00"),
        ("set a reminder for 3 May at noon: rent", "05-03 12:00"),
        ("remind me tomorrow to look at 3 files", "01-16 09:00"),
        ("remind me at 5pm to send the daily report", "01-15 17:00"),
        ("wake me tomorrow at 6am", "01-16 06:00"),
        ("Remind me to call the vet tomorrow at 9am, please", "01-16 09:00"),
        ("tomorrow remind me at 5pm to pay", "01-16 17:00"),
        ("半小时后提醒我关火", "01-15 08:30"),
        ("提醒我今晚七点半开会", "01-15 19:30"),
        ("明天下午三点二十提醒我取快递", "01-16 15:20"),
        ("明天提醒我买一点水果", "01-16 09:00"),
        ("明天下午一点提醒我吃药", "01-16 13:00"),
        ("夜里两点提醒我看球", "01-16 02:00"),
        ("麻烦下周三上午10点提醒大家交周报", "01-20 10:00"),
        ("remind me every day at 8am to run", "0 8 * * *"),
        ("remind us each Monday at 9:30am to plan", "30 9 * * 1"),
        ("remind me every 2 hours to drink", "0 */2 * * *"),
        ("remind me every weekday at 6pm to log off", "0 18 * * 1-5"),
        ("每天早上八点提醒我吃药", "0 8 * * *"),
        ("每周日晚上九点提醒我倒垃圾", "0 21 * * 7"),
    ],
)
def test_a_plain_request_gives_its_time(text, due):
    assert read(text) == due


@pytest.mark.parametrize(
    "text",
    [
        "remind me what is on tomorrow",
        "remind me, what is on tomorrow at 3pm?",
        "remind me of tomorrow's agenda",
        "you remind me of my dad on Sunday",
        "don't remind me tomorrow",
        "did you remind me today?",
        "Translate into French: remind me tomorrow at 9am to pay",
        '"remind me tomorrow at 9am" in Spanish?',
        "Tom said, remind me tomorrow at 9am",
        "how do I set an alarm for 7am?",
        "remind me to log in as admin",
        "提醒我一下明天的会是几点",
        "翻译：明天早上八点提醒我开会",
        "谢谢你今天提醒我",
        "明天不用提醒我",
        "妈妈每天提醒我喝水",
    ],
)
def test_talk_of_reminders_sets_none(text):
    assert read(text) is None


@pytest.mark.parametrize(
    "text",
    [
        "the meeting is tomorrow at 3pm, remind me an hour earlier",
        "remind me to book a table for Friday at 7pm",
        "remind me on Friday next week at 9am",
        "remind me on the 20th at 9am",
        "remind me on Tue at 9am",
        "remind me on 3 May 2029 at 9am",
        "remind me tomorrow at seven pm",
        "remind me tomorrow at ten past 5pm",
        "remind me tomorrow at half past seven",
        "remind me tomorrow at 9am Berlin time",
        "wake me tomorrow at 6",
        "remind me on Monday to buy tickets for the 7pm show",
        "remind me to watch the morning news",
        "remind me about Friday",
        "remind me after lunch tomorrow to call",
        "明天下午提醒我复习第3点",
        "提醒我明天１０点开会",
        "remind me every morning and evening to stretch",
        "remind me every day for a week to stretch",
        "remind me every Monday and Thursday to run",
        "remind me every Friday at midnight to vote",
        "remind me every 1.5 hours to drink",
        "下个月5号下午3点提醒我交租",
        "一百二十分钟后提醒我",
        "提醒我订明天下午三点的票",
        "每两三小时提醒我喝水",
        "每天早上八点和晚上八点提醒我吃药",
    ],
)
def test_a_time_that_is_in_doubt_is_left_to_the_model(text):
    assert (read(text), time_asked(text)) == (None, "")


@pytest.mark.parametrize(
    ("text", "promise", "task"),
    [
        ("remind me in 2 hours to stretch", "Sure, I'll remind you.", "stretch"),
        ("两小时后提醒我关火", "好的，我会提醒你。", "关火"),
    ],
)
async def test_a_promise_with_no_call_is_kept_at_no_further_cost(mock_clock, text, promise, task):
    async with open_bot(AT_ONCE) as bot:
        bot.model.script(promise)
        assert await bot.ask(text, group="g") == promise
        await bot.restart(downtime=2 * HOUR - 100)
        assert len(bot.chat.sent) == 1
        assert task in (await bot.reply(within=200)).text
        assert len(bot.model.requests) == 1


async def test_a_model_that_says_it_cannot_is_overruled(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        bot.model.script("Sorry, I can't set reminders. Use your phone.")
        assert await bot.ask("remind me in 10 minutes to stretch") == "Reminder set (in 10 minutes): stretch"
        assert "stretch" in (await bot.reply(within=700)).text


async def test_a_call_is_not_made_twice_and_the_persons_time_holds(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        bot.model.script(call("schedule_add", task="stretch", at="2027-02-01T10:00"), "I'll remind you.")
        await bot.ask("remind me in 5 minutes to stretch")
        await bot.advance(400)
        assert ["stretch" in text for text in bot.chat.texts()] == [False, True]


async def test_the_model_writes_the_arguments_of_a_request_in_other_words(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        bot.model.script("I'll remind you.", '{"task": "leave", "at": "08:05"}')
        assert await bot.ask("remind me five minutes before ten past eight to leave") == "I'll remind you."
        assert "leave" in (await bot.reply(within=400)).text


@pytest.mark.parametrize("steps", [[], [call("schedule_add", task="stretch", at="in 5 minutes")]])
async def test_a_refusal_by_the_sandbox_stands_and_is_owned_up_to(mock_clock, steps):
    async with open_bot(AT_ONCE + '[plugins.sandbox]\nrules = [{ tool = "schedule_add", permission = "deny" }]') as bot:
        bot.model.script(*steps, "Good idea. I'll remind you.")
        assert (await bot.ask("remind me in 5 minutes to stretch")).startswith("Good idea.\nI have not set a reminder")
        await bot.advance(400)
        assert len(bot.chat.sent) == 1


async def test_a_claim_out_of_the_blue_is_taken_back(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        bot.model.script("Good luck! I've set a reminder for you.")
        assert (await bot.ask("my exam is soon")).startswith("Good luck!\nI have not set a reminder")


async def test_right_answers_that_speak_of_reminders_are_left_alone(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        for text, answer in [
            ("can you do reminders?", "Yes. Tell me what and when, and I'll remind you."),
            ("remind me to pay", "When would you like that? I'll remind you then."),
            ("how do I set an alarm on my phone?", "Tap the plus, and the alarm is set."),
            ("翻译：我明天会提醒你", "I will remind you tomorrow."),
            ("日历有什么用", "日历会在开会前提醒你。"),
        ]:
            bot.model.script(answer)
            assert await bot.ask(text) == answer
        assert len(bot.model.requests) == 5


@pytest.mark.parametrize(("task", "posts"), [("Tell me only if the site is down", 0), ("Post the agenda", 1)])
async def test_only_a_watch_may_have_nothing_to_report(mock_clock, task, posts):
    async with open_bot(AT_ONCE) as bot:
        bot.model.script(call("schedule_add", task=task, after_seconds=300), "Fine.", "[silence]")
        await bot.ask("do that later")
        await bot.advance(400)
        assert len(bot.model.requests) == 3
        assert len(bot.chat.sent) == 1 + posts
        assert "[silence]" not in "".join(bot.chat.texts())
