"""The scorer was fitted on a busy English IRC channel. These rooms are nothing like it."""

import pytest
from bots import fate_of, prompt_text
from groups import policy, reason_for, served, verdict_on

from hubbub.contrib.testing import open_bot
from hubbub.schemas import HubbubError, Mention, Quote, Sender, Text

ROOMS = {
    "en": {
        "talk": ["morning all", "the train was late again"],
        "question": "how do I brew green tea?",
        "answer": "Use water at 80 degrees, and steep it for two minutes.",
        "follow_ups": ["and black tea?", "why not boiling water?", "can you explain that", "thanks!", "it got bitter"],
        "chatter": ["lunch is at the noodle place", "anyone up for a game tonight?", "I missed the bus again", "lol"],
        "to_bob": ["Bob, are you coming tonight?", "bob can you bring the cups"],
        "bob": "Bob",
    },
    "zh": {
        "talk": ["早上好", "今天地铁又晚点了"],
        "question": "绿茶怎么泡？",
        "answer": "用八十度的水，泡两分钟就可以了。",
        "follow_ups": ["那红茶呢", "为什么不能用开水？", "你能再解释一下吗", "谢谢！", "泡出来有点苦"],
        "chatter": ["中午去吃面吧", "今晚有人打游戏吗", "我又没赶上公交", "哈哈哈"],
        "to_bob": ["小王你今晚来吗", "小王，记得带杯子"],
        "bob": "小王",
    },
}


def each(kind):
    cases = [(room, text, busy) for room in ROOMS.values() for text in room[kind] for busy in (False, True)]
    return pytest.mark.parametrize(("room", "text", "busy"), cases, ids=[f"{t}-{busy}" for _, t, busy in cases])


async def ann_is_answered(bot, room, busy=True):
    for sender, text in zip([Sender(id="7", name=room["bob"]), "cat"], room["talk"][: 1 + busy], strict=False):
        await verdict_on(bot, text, sender)
    await bot.advance(5 if busy else 7200)
    bot.model.script(room["answer"])
    await bot.ask(room["question"], sender="ann", group="g")


@each("follow_ups")
async def test_a_follow_up_to_the_bots_answer_passes(mock_clock, room, text, busy):
    async with open_bot(policy()) as bot:
        await ann_is_answered(bot, room, busy)
        verdict = await verdict_on(bot, text, after=20)
        assert (verdict.reason, verdict.optional) == ("follow_up", True), verdict
        assert len(bot.model.requests) == len(bot.chat.sent) == 2


@each("chatter")
async def test_bystanders_chatter_does_not(mock_clock, room, text, busy):
    async with open_bot(policy()) as bot:
        await ann_is_answered(bot, room, busy)
        for sender in ("cat", "dan"):
            verdict = await verdict_on(bot, text, sender)
            assert verdict.reason == "not_addressed", verdict
        assert (len(bot.model.requests), bot.model.asides) == (1, [])


@each("to_bob")
async def test_nor_does_what_opens_with_anothers_name(mock_clock, room, text, busy):
    async with open_bot(policy()) as bot:
        await ann_is_answered(bot, room, busy)
        assert not (verdict := await verdict_on(bot, text)).reply, verdict


@pytest.mark.parametrize("room", ROOMS.values(), ids=ROOMS)
async def test_the_bot_steps_back_once_its_partner_talks_with_someone_else(mock_clock, room):
    async with open_bot(policy()) as bot:
        await ann_is_answered(bot, room)
        assert await reason_for(bot, [Mention("7"), Text(room["follow_ups"][0])]) == "for_someone_else"
        assert await reason_for(bot, [Quote("m1"), Text(room["follow_ups"][1])]) == "for_someone_else"
        await verdict_on(bot, [Mention("ann"), Text(room["chatter"][0])], "7")
        assert await reason_for(bot, room["follow_ups"][3]) == "not_addressed"


async def test_a_follow_up_passes_after_a_restart_and_a_command_but_not_after_the_attention_window(mock_clock):
    async with open_bot(policy()) as bot:
        await served(bot)
        await bot.restart()
        await bot.say("/help", sender="cat", group="g")
        assert await reason_for(bot, "oh that is a long list", "cat") == "not_addressed"
        assert await reason_for(bot, "and black tea?") == "follow_up"
        verdict = await verdict_on(bot, "and white tea?", after=301)
        assert (verdict.reason, verdict.score) == ("not_addressed", None)


async def test_the_question_that_trails_a_bare_mention_passes(mock_clock):
    async with open_bot(policy() + '[plugins.turns]\nmid_turn = "wait"') as bot:
        bot.model.script([5, "Yes?"])
        await bot.say([Mention("bot")], sender="ann", group="g")
        await bot.advance(3)
        question = await bot.say("how do I brew green tea?", sender="ann", group="g")
        await bot.advance(10)
        assert (await fate_of(bot, question)).verdict.reason == "afterthought"


async def test_a_misspelt_name_passes_and_an_echo_does_not(mock_clock):
    agent = '[agents.bot]\nextends = "standard"\nnames = ["Hubbub"]\nplugins = ["model", "chat"]'
    async with open_bot(policy() + agent) as bot:
        assert await reason_for(bot, "hubcap, anyone?") == "not_addressed"
        assert await reason_for(bot, "hubub, how do I brew tea?") == "follow_up"
        await served(bot)
        assert await reason_for(bot, bot.chat.sent[-1].text) == "repeat"


async def test_the_agent_may_choose_silence(mock_clock):
    async with open_bot(policy()) as bot:
        await served(bot)
        bot.model.script("[silence]")
        await verdict_on(bot, "thanks!")
        assert len(bot.chat.sent) == 1
        await bot.say("/why", sender="ann", group="g")
        assert bot.chat.sent[-1].text.startswith("No reply: it seemed meant for me (score 0.")
        assert bot.chat.sent[-1].text.endswith("; I had nothing to add.")


@pytest.mark.parametrize(
    ("advice", "threshold", "reason"),
    [
        ("yes", 0.99, "model_agreed"),
        ("no", 0.4, "model_declined"),
        (HubbubError("down"), 0.4, "follow_up"),
        ("perhaps", 0.99, "not_addressed"),
    ],
)
async def test_the_model_settles_the_uncertain_band_and_if_it_fails_the_scorer_does(
    mock_clock, advice, threshold, reason
):
    async with open_bot(policy(f"ask_model = true\nuncertain_band = 0.6\nthreshold = {threshold}")) as bot:
        await served(bot)
        bot.model.advice = advice
        assert await reason_for(bot, "and black tea?") == reason
        (gate,) = bot.model.asides
        assert "80 degrees" in prompt_text(gate)


async def test_the_model_is_not_asked_about_what_is_clear(mock_clock):
    async with open_bot(policy("ask_model = true")) as bot:
        await served(bot)
        assert await reason_for(bot, "why not boiling water?") == "follow_up"
        assert await reason_for(bot, "anyone up for a game tonight?", "cat") == "not_addressed"
        assert not bot.model.asides


async def test_joining_in_is_asked_seldom_and_done_more_seldom(mock_clock):
    async with open_bot(policy("join_in = true")) as bot:
        bot.model.advice = "no"
        assert await reason_for(bot, "nice weather") == "model_declined"
        assert await reason_for(bot, "indeed", "cat") == "not_addressed"
        assert len(bot.model.asides) == 1
        bot.model.advice = "yes"
        bot.model.script("It is Canberra.")
        verdict = await verdict_on(bot, "what is the capital of Australia?", after=60)
        assert (verdict.reason, verdict.optional, bot.chat.texts()) == ("joined", True, ["It is Canberra."])
        await bot.restart()
        assert await reason_for(bot, "does anyone know a plumber?", "dan", after=400) == "not_addressed"
        assert len(bot.model.asides) == 2
        bot.model.advice = HubbubError("down")
        assert await reason_for(bot, "or an electrician?", "dan", after=400) == "not_addressed"
        assert len(bot.model.asides) == 3
