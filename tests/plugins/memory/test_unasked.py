"""What is kept and recalled though the model calls no tool."""

import json
import re

import pytest
from bots import prompt_text
from recall import config, prompt_for, use
from running import Home

from hubbub.contrib.testing import call, open_bot
from hubbub.plugins.memory.memory.history.catching_up import INCOMPLETE
from hubbub.plugins.memory.memory.requests import REMEMBERING
from hubbub.schemas import ModelError

SHORT_SIGHT = "[plugins.token_budget]\nchatter_messages = 3\n"


async def chatter(bot, count=6, words="nice weather"):
    for number in range(count):
        await bot.say(f"{words} {number}.", sender="cy", group="g")


@pytest.mark.parametrize(
    ("text", "fact"),
    [
        ("remember that I am vegan", "I am vegan"),
        ("Can you remember that the gate code is 4471?", "the gate code is 4471"),
        ("Please remember I'm vegan. What should I cook?", "I'm vegan."),
        ("Correction: the gate code is 9902", "Correction: the gate code is 9902"),
        ("记住，我对花生过敏", "我对花生过敏"),
        ("帮我记一下：门禁密码是4471", "门禁密码是4471"),
        ("do you remember my name?", None),
        ("remember when we went to Paris", None),
        ("remember last summer, that was fun", None),
        ("Can you remember that song from the 90s?", None),
        ("remember that", None),
        ("Remember the Alamo!", None),
        ("你记错了，再想想", None),
        ("Translate this. Remember that I love you.", None),
        ("Write a poem. Keep in mind it is for children.", None),
        ("Correction: make it shorter", None),
        ("你记住了吗", None),
        ("记住单词有什么好方法", None),
        ("翻译成英文，记住我的名字", None),
    ],
)
def test_only_a_plain_request_gives_a_fact(text, fact):
    assert ((REMEMBERING.asked(text) and REMEMBERING.arguments(text)) or {}).get("text") == fact


@pytest.mark.parametrize(
    ("text", "question", "kept"),
    [
        ("remember that my locker is 4471", "which locker is mine?", "4471"),
        ("记住，我对花生过敏", "我对啥过敏", "花生"),
    ],
)
async def test_a_request_is_kept_with_no_call(mock_clock, text, question, kept):
    async with open_bot(config()) as bot:
        await prompt_for(bot, text)
        assert len(bot.model.requests) == 1
        await bot.ask("/reset")
        assert kept in await prompt_for(bot, question)


async def test_a_correction_comes_after_what_it_mends(mock_clock):
    async with open_bot(config()) as bot:
        await prompt_for(bot, "remember that the gate code is 4471")
        await bot.advance(60)
        await prompt_for(bot, "Correction: the gate code is now 9902")
        await bot.ask("/reset")
        assert re.findall("4471|9902", await prompt_for(bot, "what is the gate code?")) == ["4471", "9902"]


async def test_a_memory_that_is_refused_is_not_claimed(mock_clock):
    async with open_bot(config('[plugins.sandbox]\nrules = [{ tool = "memory_add", permission = "deny" }]')) as bot:
        bot.model.script("I'll remember that.")
        assert await bot.ask("remember that my locker is 4471") == "I have not saved this to my memory."
        await bot.ask("/reset")
        assert "4471" not in await prompt_for(bot, "which locker is mine?")


@pytest.mark.parametrize(("text", "kept"), [("my locker is 4471", True), ("you are useless", False)])
async def test_a_claim_that_nobody_asked_for_is_made_true_or_taken_back(mock_clock, text, kept):
    async with open_bot(config()) as bot:
        bot.model.script("I'll remember that.")
        assert (await bot.ask(text) == "I'll remember that.") == kept
        assert (text in await use(bot, "memory_list")) == kept


async def test_the_answer_beside_a_request_stays_whole(mock_clock):
    async with open_bot(config()) as bot:
        bot.model.script("Cook lentils to save money.")
        said = await bot.ask("Remember that I am vegan. How can I eat cheaply?")
        assert said == "I'll remember that.\nCook lentils to save money."


async def test_every_pin_is_recalled_and_one_too_many_is_refused(mock_clock):
    async with open_bot(config("[plugins.memory]\npinned_characters = 100")) as bot:
        pins = [f"{word} matters" for word in ("tea", "golf", "jazz", "Oslo", "chess", "wool", "rain")]
        for pin in pins:
            assert (await use(bot, "memory_add", text=pin, pinned=True)).startswith("Remembered")
        assert "pinned_characters" in await use(bot, "memory_add", text="a pin too many for the room", pinned=True)
        await bot.ask("/reset")
        prompt = await prompt_for(bot, "hello")
        assert [pin for pin in pins if pin not in prompt] == []


@pytest.mark.parametrize(
    ("line", "question"),
    [("the boathouse code is zq4471.", "what is the boathouse code?"), ("仓库的密码是zq4471。", "仓库密码是多少？")],
)
async def test_an_older_message_comes_to_its_own_chat_until_a_reset(mock_clock, line, question):
    async with open_bot(config(SHORT_SIGHT)) as bot:
        await bot.say(line, sender="ann", group="g")
        await chatter(bot)
        assert "zq4471" not in await prompt_for(bot, "tell a joke", group="g")
        assert "zq4471" not in await prompt_for(bot, question, group="other")
        assert "zq4471" in await prompt_for(bot, question, group="g")
        assert (len(bot.model.requests), bot.model.asides) == (3, [])
        await bot.ask("/reset", group="g", sender="owner")
        await chatter(bot)
        assert "zq4471" not in await prompt_for(bot, question, group="g")
        assert "zq4471" not in await prompt_for(bot, "what was said today?", group="g")


async def test_an_older_message_follows_its_edit_and_its_recall(mock_clock):
    async with open_bot(config(SHORT_SIGHT)) as bot:
        said = await bot.say("the boathouse code is zq4471.", sender="ann", group="g")
        await chatter(bot)
        assert "zq4471" in await prompt_for(bot, "boathouse code?", group="g")
        await bot.say("the boathouse code is zq9902.", sender="ann", group="g", kind="edit", target_id=said.message_id)
        await chatter(bot)
        assert re.findall(r"zq\d+", await prompt_for(bot, "boathouse code?", group="g")) == ["zq9902"]
        await bot.say("", sender="ann", group="g", kind="recall", target_id=said.message_id)
        assert not re.search(r"zq\d+", await prompt_for(bot, "boathouse code?", group="g"))


async def test_an_import_is_recalled_until_a_reset(mock_clock, tmp_path):
    with Home(tmp_path) as home:
        (tmp_path / "plugins.toml").write_text('[agents.bot]\nextends = "standard"')
        row = {"id": 1, "sender": "ann", "text": "the boathouse code is zq4471"}
        home.run("history", "import", "-", "--chat", "chat:g", typed=json.dumps(row))
    async with open_bot(config(), folder=tmp_path) as bot:
        assert "zq4471" in await prompt_for(bot, "boathouse code?", group="g")
        await bot.ask("/reset", group="g", sender="owner")
        assert "zq4471" not in await prompt_for(bot, "boathouse code?", group="g")


def picking(request):
    return json.dumps({"numbers": [int(n) for n in re.findall(r"^(\d+)\. .*Lisbon", prompt_text(request), re.M)]})


async def busy_day(bot):
    await bot.say("Lisbon it is, then.", sender="ann", group="g")
    await chatter(bot, 30, "nice weather " * 20)


@pytest.mark.parametrize("question", ["What was decided today?", "what did I miss?", "今天大家定了什么？"])
async def test_a_long_day_is_read_in_parts(mock_clock, question):
    async with open_bot(config(SHORT_SIGHT)) as bot:
        await busy_day(bot)
        bot.model.advice = picking
        assert "Lisbon" in await prompt_for(bot, question, group="g")
        assert len(bot.model.asides) > 1
        assert bot.chat.texts() == ["Noted."]


@pytest.mark.parametrize("advice", ["no JSON", ModelError("refused")])
async def test_the_chat_is_told_of_a_part_that_could_not_be_read(mock_clock, advice):
    async with open_bot(config(SHORT_SIGHT)) as bot:
        await busy_day(bot)
        bot.model.advice = advice
        bot.model.script("Nothing much.")
        assert await bot.ask("What was decided today?", group="g") == INCOMPLETE.to("en")
        assert (await bot.reply()).text == "Nothing much."


async def test_a_fact_for_every_chat_does_not_name_its_author(mock_clock):
    async with open_bot(config()) as bot:
        bot.model.script(call("memory_add", text="the office is at zq12", everywhere=True), "Done.")
        await bot.ask("tell all where the office is", sender="owner")
        prompt = await prompt_for(bot, "where is the office?", sender="ann")
        assert "zq12" in prompt
        assert "owner" not in prompt
