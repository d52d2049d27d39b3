from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from bots import fate_of
from groups import policy, reason_for, served, verdict_on

from hubbub.contrib.testing import open_bot
from hubbub.schemas import Inbound, Inbox, InputError, Sender, Store, Text

EAGER = "threshold = 0.001\nsender_fatigue = 0\nchat_fatigue = 0\n"
QUESTIONS = ["and black tea?", "why not boiling water?", "does milk go in first?", "what about oolong?", "is sugar ok?"]


async def test_attention_follows_a_few_and_a_call_takes_the_oldests_place(mock_clock):
    async with open_bot(policy(EAGER + "attention_size = 2")) as bot:
        for sender in ("ann", "bob"):
            await served(bot, sender)
        assert await reason_for(bot, QUESTIONS[0], "cat") == "attention"
        await served(bot, "cat")
        await bot.restart()
        assert await reason_for(bot, QUESTIONS[1], "ann") == "attention"
        assert await reason_for(bot, QUESTIONS[2], "bob", after=200) == "follow_up"
        assert await reason_for(bot, QUESTIONS[3], "ann", after=200) == "follow_up"


async def test_people_who_speak_at_once_cannot_overfill_the_attention_window(mock_clock):
    async with open_bot(policy(EAGER + "chat_cooldown_seconds = 0")) as bot:
        await served(bot)
        bot.model.otherwise = [5, "Slowly."]
        events = [
            Inbound(chat_id="g", message_id=f"q{n}", sender=Sender(id=f"u{n}"), segments=(Text(text),), bot_id="bot")
            for n, text in enumerate(QUESTIONS)
        ]
        await bot.chat.deliver(*events)
        await bot.advance(30)
        reasons = [(await fate_of(bot, event)).verdict.reason for event in events]
        assert sorted(reasons) == ["attention"] * 3 + ["follow_up"] * 2


@pytest.mark.parametrize(("setting", "tiring"), [("sender_fatigue", "ann"), ("chat_fatigue", "bob")])
async def test_fatigue_raises_the_bar_for_a_while_but_never_for_a_call(mock_clock, setting, tiring):
    async with open_bot(policy(f"{setting} = 0.15\nfatigue_half_life_seconds = 60")) as bot:
        for _ in range(6):
            await served(bot, tiring, after=1)
        await served(bot, after=1)
        await bot.restart()
        assert await reason_for(bot, QUESTIONS[1]) == "fatigue"
        await served(bot, after=400)
        assert await reason_for(bot, QUESTIONS[0]) == "follow_up"


async def test_by_default_a_person_gets_several_follow_ups_in_a_row(mock_clock):
    async with open_bot(policy()) as bot:
        await served(bot)
        assert [await reason_for(bot, question) for question in QUESTIONS] == ["follow_up"] * 5


async def test_cool_downs_follow_a_reply_that_nobody_called_for(mock_clock):
    async with open_bot(policy(EAGER + "sender_cooldown_seconds = 60\nchat_cooldown_seconds = 30")) as bot:
        await served(bot)
        assert await reason_for(bot, QUESTIONS[0]) == "follow_up"
        assert (await verdict_on(bot, QUESTIONS[1])).detail == "52 s"
        assert await reason_for(bot, QUESTIONS[2], "bob") == "cooldown"
        await served(bot)
        assert await reason_for(bot, QUESTIONS[3], "bob") == "follow_up"
        assert await reason_for(bot, QUESTIONS[4], after=30) == "follow_up"


@pytest.mark.parametrize(("hour", "quiet"), [(22, False), (23, True), (0, True), (6, True), (7, False)])
async def test_quiet_hours_are_local_cross_midnight_and_let_calls_through(mock_clock, hour, quiet):
    async with open_bot('[hubbub]\ntimezone = "Asia/Shanghai"\n' + policy('quiet_hours = ["23:00-07:00"]')) as bot:
        local = datetime.fromtimestamp(bot.clock.now(), ZoneInfo("Asia/Shanghai"))
        await bot.restart((hour - local.hour) % 24 * 3600)
        await served(bot)
        assert await reason_for(bot, QUESTIONS[0]) == ("quiet_hours" if quiet else "follow_up")


async def test_a_chat_has_its_own_settings_which_its_threads_share(mock_clock):
    settings = """
    quiet_when_called = true
    chats."chat:strict".guess = false
    chats."chat:asleep".quiet_hours = ["00:00-24:00"]
    """
    async with open_bot(policy(settings)) as bot:
        for group, reason in (("g", "follow_up"), ("strict", "not_addressed")):
            await served(bot, group=group, thread="7")
            assert await reason_for(bot, QUESTIONS[0], group=group, thread="7") == reason
        assert await reason_for(bot, "hello", group="asleep", mention=True) == "quiet_hours"
        await served(bot, "owner", group="asleep")


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ('quiet_hours = ["11pm to 7"]', "no span of the day"),
        ('quiet_hours = ["23:00-24:30"]', "no span of the day"),
        ('quiet_hours = ["7:00-07:00"]', "is empty"),
        ("chats.900.guess = false", "adapter:chat"),
        ('chats."chat:g".treshold = 0.5', "threshold"),
        ("threshold = 50", "threshold"),
    ],
)
async def test_a_bad_setting_is_named(mock_clock, setting, cause):
    with pytest.raises(InputError, match=cause):
        async with open_bot(policy(setting)):
            pass


async def test_once_the_bots_words_have_scrolled_away_nothing_is_scored_until_it_speaks_again(mock_clock, monkeypatch):
    async with open_bot(policy()) as bot:
        await served(bot)
        for number in range(52):
            await verdict_on(bot, f"anyone for game {number}?", f"u{number % 5}", after=1)
        with monkeypatch.context() as patch:
            patch.setattr(await bot.app.get(Inbox), "recent", None)
            assert await reason_for(bot, "lunch?", "u1") == "not_addressed"
        await served(bot)
        assert await reason_for(bot, QUESTIONS[1]) == "follow_up"


async def test_a_call_costs_the_policy_one_read_and_idle_chatter_two(mock_clock, monkeypatch):
    no_reminders = '[agents.bot]\nextends = "standard"\nplugins = ["model", "chat"]\nwithout = ["scheduler"]\n'
    async with open_bot(policy() + no_reminders) as bot:  # their prompt section reads the chat too
        store, reads = await bot.app.get(Store), []

        def counted(method):
            async def read(collection, *arguments, **options):
                reads.append(collection.name)
                return await method(collection, *arguments, **options)

            return read

        for name in ("get", "scan", "read"):
            monkeypatch.setattr(store, name, counted(getattr(store, name)))
        for how, expected in (({}, ["senders"]), ({"group": "g"}, ["senders", "spoke"])):
            reads.clear()
            await bot.say("nice weather", sender=f"u{len(how)}", **how)
            assert [name for name in reads if name in ("senders", "spoke", "grants", "said", "ours")] == expected
