import pytest
from bots import AT_ONCE, briefing, fate_of

from hubbub.contrib.testing import open_bot
from hubbub.schemas import Mention, Quote, Text

TWO = (
    AT_ONCE
    + """
[agents.bot]
extends = "standard"
instructions = "You are the first."
plugins = ["model", "chat"]
[agents.sage]
extends = "bot"
instructions = "You are the sage."
names = ["Sage", "智者"]
"""
)


async def test_a_burst_becomes_one_bundle_after_the_quiet_window(mock_clock):
    async with open_bot("[plugins.bundler]\nquiet_seconds = 2") as bot:
        for text, mention in (("so", False), ("about the trip", True), ("which train", False)):
            await bot.say(text, group="g", mention=mention)
            await bot.advance(1.9)
        assert not bot.model.requests
        await bot.advance(0.2)
        (request,) = bot.model.requests
        assert request.messages[-1].content == "so\nabout the trip\nwhich train"


@pytest.mark.parametrize("cap", ["max_messages = 4", "max_seconds = 3.5"])
async def test_an_endless_burst_is_cut(mock_clock, cap):
    async with open_bot(f"[plugins.bundler]\n{cap}") as bot:
        for number in range(8):
            await bot.say(str(number))
            await bot.advance(1)
        await bot.advance(5)
        assert [request.messages[-1].content.split() for request in bot.model.requests] == [[*"0123"], [*"4567"]]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("Bot, hello", "named"),
        ("hello @bot", "named"),
        ("I wonder what the BOT thinks", "named"),
        ("我想问问bot今天的天气", "named"),
        ("ｂｏｔ，在吗", "named"),
        ("谁能让小智看一下这个", "named"),
        ("a long story " * 100 + "so what now, bot?", "named"),
        ([Mention("7"), Text("ask the bot")], "named"),
        ([Text("hi "), Mention("bot")], "mentioned"),
        ([Quote("sent-1"), Text("why?")], "quoted"),
        ([Quote("long-ago", "bot"), Text("why?")], "quoted"),
        ("bottle of robots?", "not_addressed"),
        ("see https://example.com/bot/docs", "not_addressed"),
        ("my_bot crashed", "not_addressed"),
        ([Mention("7"), Text("hi")], "for_someone_else"),
        ([Mention("all"), Text("hi")], "for_someone_else"),
        ([Quote("m1"), Text("yes")], "for_someone_else"),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_in_a_group_a_mention_a_name_or_a_quote_is_a_call(mock_clock, content, reason):
    agent = '[agents.bot]\nextends = "standard"\nnames = ["bot", "小智"]\nplugins = ["model", "chat"]'
    async with open_bot(AT_ONCE + agent) as bot:
        await bot.ask("hello", group="g")
        await bot.advance(600)
        fate = await fate_of(bot, await bot.say(content, group="g", sender="other"))
        called = reason in ("named", "mentioned", "quoted")
        assert (fate.status, fate.verdict.reason) == ("answered" if called else "silent", reason)
        assert not fate.verdict.optional


async def test_our_own_words_start_no_turn(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        assert (await fate_of(bot, await bot.say("bot, hello", group="g", sender="bot"))).reason == "own_message"


async def test_replies_to_one_sender_are_limited_across_chats_and_restarts(mock_clock):
    async with open_bot(AT_ONCE + "[plugins.reply_policy]\nmax_replies_per_minute = 2") as bot:
        await bot.ask("one")
        await bot.ask("two", group="g")
        await bot.restart()
        assert (await fate_of(bot, await bot.say("three"))).reason == "rate_limited"
        assert await bot.ask("hi", sender="other")
        await bot.advance(61)
        assert await bot.ask("four") == "echo: four"


async def test_of_two_agents_the_first_answers_unless_the_other_is_named_or_quoted(mock_clock):
    async with open_bot(TWO) as bot:
        bot.model.otherwise = lambda request: request.messages[0].content.splitlines()[0]
        assert await bot.ask("hello", group="g") == "You are the first."
        assert await bot.ask("智者，你好", group="g", mention=False) == "You are the sage."
        assert await bot.ask([Quote(bot.chat.sent[-1].id), Text("why?")], group="g") == "You are the sage."
        assert await bot.ask("in private") == "You are the first."
        assert await bot.ask("/stop", group="g") == "已停止。"
        await bot.advance(30)
        assert len(bot.chat.sent) == 5
        assert 'bot (bot)说："You are the first."' in briefing(bot.model.requests[1])


async def test_of_two_agents_only_the_one_that_answered_takes_the_follow_up(mock_clock):
    async with open_bot(TWO) as bot:
        bot.model.otherwise = lambda request: request.messages[0].content.splitlines()[0]
        assert await bot.ask("Sage, is the bot right about tea?", group="g", mention=False) == "You are the sage."
        await bot.advance(10)
        follow_up = await bot.say("and how long should it steep?", group="g")
        assert (await fate_of(bot, follow_up, "sage")).verdict.reason == "follow_up"
        assert (await fate_of(bot, follow_up)).reason == "for_another_agent"
        await bot.say("/why", group="g")
        assert len(bot.chat.sent) == 3
        assert bot.chat.sent[-1].text.startswith("Sage: Answered: it seemed meant for me")
