import pytest
from bots import fate_of, prompt_text

from hubbub.contrib.testing import call, open_bot, plugin
from hubbub.kernel import tool
from hubbub.plugins.conversation.bundler.cues import changes_subject, looks_complete
from hubbub.schemas import Chat, Image, Mention, Message, Quote, Sender, Text

ALLOW = '[plugins.sandbox]\ndefault = "allow"\n'


def message(*content):
    segments = tuple(Text(part) if isinstance(part, str) else part for part in content)
    return Message(id="1", chat=Chat(adapter="chat", id="g"), sender=Sender(id="a"), segments=segments)


@pytest.mark.parametrize(
    "text",
    [
        "How far is the moon?",
        "what time is it in Tokyo",
        "Write a haiku on rain.",
        "明天北京会下雨吗",
        "月亮离我们有多远？",
    ],
)
def test_a_whole_sentence_looks_complete(text):
    assert looks_complete(message(text))


@pytest.mark.parametrize(
    "text",
    [
        *["hey", "so about the trip", "what do you think of", "I was wondering...", "Fix the following:"],
        *["what is this?", "Can I ask you something?", "are you there?", "why does it fail? ```py\nx = 1."],
        *["在吗？", "我想问一下，", "问你个问题。", "这是什么？", "明天的话", ""],
    ],
)
def test_a_fragment_or_an_announcement_does_not(text):
    assert not looks_complete(message(text))


def test_a_question_about_what_it_encloses_is_complete():
    assert looks_complete(message(Image(name="a.png"), "what is this?"))
    assert looks_complete(message(Quote("7"), "这是什么？"))


@pytest.mark.parametrize(
    ("first", "second", "changes"),
    [
        (["book a table for two"], ["btw, who won the match"], True),
        (["帮我订个位子"], ["对了，比赛谁赢了"], True),
        (["How far is the moon?"], ["Which knot holds a hammock?"], True),
        (["月亮离我们多远？"], ["面包为什么会变硬？"], True),
        ([Mention("bot"), "book a table for two"], [Mention("ann"), "are you coming"], True),
        (["How far is the moon?"], ["And how big is it?"], False),
        (["How far is the moon?"], ["How bright is the moon tonight?"], False),
        (["月亮离我们多远？"], ["那太阳有多远呢？"], False),
        (["hey"], ["btw, who won the match"], False),
        (["look at that match"], [Mention("bot"), "who won"], False),
        ([Mention("bot"), "send the plan to"], [Mention("ann")], False),
    ],
)
def test_only_a_clear_change_of_subject_counts(first, second, changes):
    assert changes_subject([message(*first)], message(*second)) == changes


async def test_a_complete_message_starts_almost_at_once_and_a_fragment_after_the_window(mock_clock):
    async with open_bot() as bot:
        for sender, text, seconds in (("a", "How far is the moon?", 0.2), ("b", "about the moon", 1.5)):
            began = bot.clock.now()
            await bot.ask(text, sender=sender)
            assert bot.clock.now() - began == pytest.approx(seconds, abs=0.01)
        assert len(bot.model.requests) == 2


async def test_a_fragment_after_an_early_start_restarts_the_turn_once_with_all(mock_clock):
    async with open_bot("[plugins.reply_policy]\nmax_replies_per_minute = 1") as bot:
        bot.model.otherwise = [5, "One answer."]
        events = [await bot.say("Which train should we take?", group="g", mention=True)]
        for content in ("to Lyon", [Image(name="timetable.png")], "on Friday"):
            await bot.advance(0.5)
            events.append(await bot.say(content, group="g"))
        await bot.advance(30)
        assert bot.chat.texts() == ["One answer."]
        assert len(bot.model.requests) == 2
        assert all(word in bot.model.requests[1].messages[-1].content for word in ("train", "Lyon", "timet", "Friday"))
        assert len({(await fate_of(bot, event)).turn_id for event in events}) == 1


async def test_a_mention_in_a_later_fragment_counts_though_the_first_looked_complete(mock_clock):
    async with open_bot() as bot:
        first = await bot.say("Which train should we take?", group="g")
        await bot.advance(1)
        await bot.ask([], group="g")
        assert (await fate_of(bot, first)).status == "answered"


@pytest.mark.parametrize(("read_only", "runs"), [(True, 2), (False, 1)])
async def test_a_turn_starts_again_only_if_no_tool_had_effects(mock_clock, read_only, runs):
    ran = []

    @tool(read_only=read_only)
    async def act() -> None:
        """Act."""
        ran.append(1)

    async with open_bot(ALLOW, plugins={"x": plugin(tools=[act])}) as bot:
        bot.model.otherwise = lambda request: [2, "Done."] if request.messages[-1].role == "tool" else call("act")
        await bot.say("Please book the train.")
        await bot.advance(1)
        await bot.say("to Lyon")
        await bot.advance(30)
        assert (len(ran), bot.chat.texts()) == (runs, ["Done."])
        assert "to Lyon" in prompt_text(bot.model.requests[-1])


async def test_a_new_subject_gets_its_own_turn(mock_clock):
    async with open_bot() as bot:
        await bot.say("book a table for two")
        await bot.say("btw who won the match")
        await bot.advance(10)
        assert bot.chat.texts() == ["echo: book a table for two", "echo: btw who won the match"]
