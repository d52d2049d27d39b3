"""What reaches the chat of what a model writes."""

import pytest
import trio
from bots import AT_ONCE, OPEN
from msgspec.structs import replace

from hubbub.contrib.testing import call, open_bot, plugin
from hubbub.kernel import tool
from hubbub.plugins.reasoning.brain.tidying import Tidier, is_preamble
from hubbub.schemas import ModelMessage, ModelResponse, Sender


@tool
async def book(seconds: int = 0) -> str:
    """Book a table."""
    await trio.sleep(seconds)
    return "booked"


def tidied(question, reply):
    return Tidier(["Juniper", "Tom"], question, {}).tidy(reply)


@pytest.mark.parametrize(
    ("question", "reply", "left"),
    [
        ("capital?", "Juniper: Lima.", "Lima."),
        ("capital?", "**Juniper:** Lima.", "Lima."),
        ("capital?", "[Tom (id 50201)]: Lima.", "Lima."),
        ("capital?", "(At 08:00) Lima.", "Lima."),
        ("capital?", '<context source="recent chat">\nhello\n</context>\nLima.', "Lima."),
        ("What is the capital?", "what is the capital? Lima.", "Lima."),
        ("秘鲁的首都是哪里", "秘鲁的首都是哪里？利马。", "利马。"),
    ],
)
def test_what_is_copied_from_the_prompt_is_taken_out(question, reply, left):
    assert tidied(question, reply) == left


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("the score?", "Tom: 5, Ann: 3"),
        ("write a dialogue", "Tom: Hello.\nAnn: Hi."),
        ("chapter marks, please", "[00:00] Intro\n[01:30] Rowing"),
        ("when did Joe say it?", 'At 14:18, Joe said "pizza"'),
        ("what did I say?", 'At 14:18, you said "pizza"'),
        ("show XML", '```xml\n<context source="a">x</context>\n```\nOr `<context>`.'),
        ("what is <context> for?", "The <context> tag holds data."),
        ("good morning", "Good morning, Tom!"),
        ("which link?", "[Tomatoes]: https://example.org"),
        ("谁带蛋糕", "谁带蛋糕还没定。"),
    ],
)
def test_a_right_answer_is_left_alone(question, reply):
    assert tidied(question, reply) == reply


@pytest.mark.parametrize(
    ("text", "preamble"),
    [
        ("Sure! Let me check that.", True),
        ("OK, I’ll look it up.", True),
        ("好的，我来查一下。", True),
        ("The capital is Lima, and I'll book the table.", False),
        ("Let me see: it is Lima.", False),
        ("首都是利马，我来订位。", False),
    ],
)
def test_a_preamble_holds_no_answer(text, preamble):
    assert is_preamble(text) == preamble


async def test_a_bare_echo_is_asked_again(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        bot.model.script("Tom: What is the capital?", "Lima.")
        assert await bot.ask("What is the capital?", sender=Sender(id="7", name="Tom"), group="g") == "Lima."


@pytest.mark.parametrize(
    ("beside", "seconds", "last", "said"),
    [
        ("The capital is Lima.", 0, "Booked.", ["The capital is Lima.\n\nBooked."]),
        ("The capital is Lima.", 0, "", ["The capital is Lima."]),
        ("The capital is Lima.", 0, "The capital is Lima. Booked.", ["The capital is Lima. Booked."]),
        ("Let me book that.", 0, "Booked.", ["Booked."]),
        ("Let me book that.", 20, "Booked.", ["Let me book that.", "Booked."]),
    ],
)
async def test_words_beside_a_call(mock_clock, beside, seconds, last, said):
    async with open_bot(OPEN, plugins={"tables": plugin(tools=[book])}) as bot:
        bot.model.script([beside, call("book", seconds=seconds)], last)
        await bot.say("name the capital and get us a table")
        await bot.advance(60)
        assert bot.chat.texts() == said


@pytest.mark.parametrize(
    ("text", "cut", "said"),
    [
        ("tell me all", "It began", "It began… (cut off)"),
        ("show the code", "```py\nx = 1", "```py\nx = 1\n```\n… (cut off)"),
        ("讲个故事吧", "从前", "从前……（未完，被截断了）"),
    ],
)
async def test_a_reply_that_was_cut_off_is_marked(mock_clock, text, cut, said):
    async with open_bot(AT_ONCE) as bot:
        bot.model.script(ModelResponse(message=ModelMessage(role="assistant", content=cut), truncated=True))
        assert await bot.ask(text) == said


async def test_only_the_very_word_is_silence(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        bot.model.script("[silence]", "Silence.")
        await bot.say("you useless heap", group="g", mention=True)
        await bot.advance(60)
        await bot.ask("what is golden?", group="g")
        assert bot.chat.texts() == ["Silence."]


async def test_the_word_for_silence_does_not_trail_an_answer(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        bot.model.script("Please be civil. [silence]")
        assert await bot.ask("you useless heap") == "Please be civil."


async def test_a_slow_model_with_its_own_time_out_is_waited_for(mock_clock):
    async with open_bot(AT_ONCE) as bot:
        bot.model.profile = replace(bot.model.profile, times_out=True)
        bot.model.script([200, "Here I am."])
        await bot.say("hello")
        await bot.advance(210)
        assert bot.chat.texts() == ["Here I am."]
