"""Messages that arrive while their sender's turn runs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import pytest
import trio
from bots import NO_PRE_REPLY, OPEN, PATIENT, conversation, editing_chat, fate_of, prompt_text

from hubbub.contrib.testing import call, open_bot, plugin
from hubbub.kernel import tool
from hubbub.plugins.conversation.turns.steering import steer
from hubbub.plugins.reasoning.brain.prompt import template
from hubbub.schemas import Chat, Image, Mention, Message, ModelUnavailable, Receipt, ReplyPolicy, Sender, Text, Verdict

MOVES = {
    "cancel": [
        *["stop", "Never mind!", "oh, forget it", "Hub, cancel that please", "nvm, I found it", "don’t bother, thanks"],
        *["算了", "不用了，谢谢", "别查了", "算了吧，我自己找到了", "停！", "小哈，取消"],
        *["no, stop", "stop stop stop", "nvm figured it out myself", "stop 🙏", "不用找了", "别再说了", "不用帮我查了"],
    ],
    "restart": [
        *["no, Lyon", "I meant Friday", "*Lyon", "take the bus instead", "never mind, try Lyon"],
        *["不对，是上海", "改成周五", "打错了，是上海", "算了，查上海吧"],
    ],
    "add": ["also London", "and keep it short", "London too", "还有伦敦", "顺便查下机票", [Image(name="a.png")]],
    "wait": [
        *["thanks", "ok cool", "???", "who wrote Middlemarch?", "stop?", [Mention("ann"), Text(" never mind")]],
        *["好的谢谢", "在吗", "面包为什么会变硬？"],
    ],
    None: ["stop the server", "don't stop", "cancel my booking", "in celsius", "停车场在二楼", "取消订单", "用摄氏度"],
}
NO_CANCEL = [
    *["别忘了", "别太长了", "别搞错了", "别停了", "别客气了", "不要图片了", "不要辣了", "不用谢了", "取消了", "停了"],
    *["nvm, did Arsenal win", "forget it, know any jokes", '"never mind"', "abort()", "--abort", "`stop`", "cancel?!"],
    *["no stop", "!stop", "stop" + "." * 400 + "log"],
    [Text("stop "), Mention("ann")],
    [Text("ignore that"), Image(name="a.png")],
]


def message(content):
    segments = (Text(content),) if isinstance(content, str) else tuple(content)
    return Message(id="2", chat=Chat(adapter="chat", id="g"), sender=Sender(id="a"), segments=segments, bot_id="bot")


@pytest.mark.parametrize(("move", "content"), [(move, each) for move, cases in MOVES.items() for each in cases])
def test_local_rules(move, content):
    assert steer(message(content), [], ["Hub", "小哈"]) == move


@pytest.fixture
def runs():
    return []


@pytest.fixture
def tools(runs):
    @tool(timeout_seconds=600)
    async def work(seconds: float = 3) -> str:
        """Work."""
        runs.append("began")
        await trio.sleep(seconds)
        runs.append("ended")
        return "worked"

    return {"x": plugin(tools=[work])}


async def test_a_separate_question_waits_and_costs_no_advice(mock_clock):
    async with open_bot(OPEN) as bot:
        bot.model.script([5, "Far."], "Eliot.")
        await bot.say("how far is the moon?")
        await bot.say("who wrote Middlemarch?")
        await bot.advance(10)
        assert (bot.chat.texts(), bot.model.asides) == (["Far.", "Eliot."], [])


async def test_a_correction_restarts_the_turn_with_both(mock_clock):
    async with open_bot() as bot:
        bot.model.script([60, "Paris is wet."], "Lyon is dry.")
        await bot.say("weather in Paris?", group="g", mention=True)
        await bot.advance(5)
        await bot.say("no, Lyon", group="g")
        assert (await bot.reply(within=2)).text == "Lyon is dry."
        assert bot.model.requests[-1].messages[-1].content == "weather in Paris?\nno, Lyon"


@pytest.mark.parametrize("restart", [False, True])
async def test_an_addition_joins_a_turn_whose_tool_runs_on(mock_clock, tools, runs, restart):
    async with open_bot(OPEN, plugins=tools) as bot:
        bot.model.script(call("work"), *[[60, "lost"]] * restart, "Both are dry.")
        first = await bot.say("weather in Paris?")
        added = await bot.say("also London")
        await bot.advance(4)
        if restart:
            await bot.restart()
        await bot.advance(10)
        assert (bot.chat.texts(), runs) == (["Both are dry."], ["began", "ended"])
        assert prompt_text(bot.model.requests[-1]).count("also London") == 1
        assert await fate_of(bot, added) == await fate_of(bot, first)
        await bot.ask("thanks")
        assert bot.model.requests[-1].messages[1].content == "(At 08:00) weather in Paris?\nalso London"


async def test_an_answer_written_without_the_addition_is_not_sent(mock_clock, tools):
    async with open_bot(OPEN + NO_PRE_REPLY, plugins=tools) as bot:
        bot.model.script(call("work"), [5, "Paris only."], "Both.")
        await bot.say("weather in Paris?")
        await bot.advance(4)
        await bot.say("also London")
        await bot.advance(10)
        assert bot.chat.texts() == ["Both."]


@pytest.mark.parametrize(("word", "confirmed"), [("never mind", "Stopped."), ("算了", "已停止。")])
async def test_words_cancel_the_tool_at_once_and_no_other_lane(mock_clock, tools, runs, word, confirmed):
    async with open_bot(OPEN + NO_PRE_REPLY, plugins=tools) as bot:
        bot.model.script(call("work", seconds=9), [20, "For b."])
        asked = await bot.say("work for me", group="g", mention=True, sender="a")
        await bot.say("think for me", group="g", mention=True, sender="b")
        await bot.say(word, group="g", sender="a")
        assert bot.chat.texts() == [confirmed]
        await bot.advance(60)
        assert (runs, bot.chat.texts()[1:]) == (["began"], ["For b."])
        assert (await fate_of(bot, asked)).status == "cancelled"


async def test_words_cancel_a_suspended_turn_too(mock_clock):
    async with open_bot(OPEN) as bot:
        bot.model.script(ModelUnavailable("down", retry_after=10))
        await bot.say("weather in Paris?")
        await bot.say("never mind")
        await bot.advance(60)
        assert (bot.chat.texts(), len(bot.model.requests)) == (["Stopped."], 1)


@pytest.mark.parametrize(
    ("advice", "said"),
    [
        ("Restart.", ["echo: in celsius"]),
        ("<think>add?</think>cancel", ["Stopped."]),
        ("wait", ["First.", "echo: in celsius"]),
        ("add or cancel, who knows", ["echo: in celsius"]),
        ("it could be add or cancel", ["First.", "echo: in celsius"]),
        (ModelUnavailable("down"), ["First.", "echo: in celsius"]),
        ([600, "cancel"], ["First.", "echo: in celsius"]),
    ],
)
async def test_when_unsure_the_model_is_asked_and_its_failure_means_waiting(mock_clock, advice, said):
    async with open_bot(OPEN) as bot:
        bot.model.script([20, "First."])
        bot.model.advice = advice
        await bot.say("weather in Paris?")
        await bot.say("in celsius")
        await bot.advance(30)
        assert bot.chat.texts() == said
        [aside] = bot.model.asides
        assert "helpful assistant" not in prompt_text(aside)


@pytest.mark.parametrize(("mode", "text"), [("rules", "in celsius"), ("wait", "never mind")])
async def test_the_setting_turns_off_the_model_or_all_of_it(mock_clock, mode, text):
    async with open_bot(OPEN + f'[plugins.turns]\nmid_turn = "{mode}"') as bot:
        bot.model.script([20, "First."])
        await bot.say("weather in Paris?")
        await bot.say(text)
        await bot.advance(30)
        assert (bot.chat.texts(), bot.model.asides) == (["First.", f"echo: {text}"], [])


async def test_endless_corrections_cost_a_bounded_number_of_calls(mock_clock):
    async with open_bot(OPEN + PATIENT) as bot:
        bot.model.otherwise = [100, "Fine."]
        await bot.say("pick a number")
        for number in range(25):
            await bot.say(f"no, {number}")
        await bot.advance(1000)
        assert (bot.chat.texts(), len(bot.model.requests)) == (["Fine."], 7)
        assert "no, 24" in prompt_text(bot.model.requests[-1])


async def test_a_turn_that_has_shown_a_draft_takes_a_correction_in(mock_clock):
    async with open_bot(OPEN, chat=editing_chat()) as bot:
        await bot.ask("hello")
        bot.model.script(["Paris ", 5, "is wet."], "Lyon is dry.")
        await bot.say("weather in Paris?")
        await bot.advance(2)
        await bot.say("no, Lyon")
        await bot.advance(10)
        assert bot.chat.texts()[1:] == ["Lyon is dry."]


@pytest.mark.parametrize(("kind", "said"), [("edit", ["echo: weather in Lyon?"]), ("recall", [])])
async def test_an_edit_or_recall_reaches_a_turn_that_has_done_nothing(mock_clock, kind, said):
    async with open_bot(OPEN) as bot:
        bot.model.script([20, "Paris is wet."])
        asked = await bot.say("weather in Paris?")
        await bot.say("weather in Lyon?", kind=kind, target_id=asked.message_id)
        await bot.advance(30)
        assert bot.chat.texts() == said


async def test_stop_withdraws_a_reply_that_is_still_queued(mock_clock):
    async with open_bot(OPEN) as bot:
        bot.chat.receipts.append(Receipt(status="retry", retry_after=30))
        asked = await bot.say("one?", group="g", mention=True, sender="a")
        await bot.say("two?", group="g", mention=True, sender="b")
        await bot.say("/stop", group="g", sender="a")
        await bot.advance(60)
        assert [text[-4:] for text in bot.chat.texts()] == ["two?", "ped."]
        assert (await fate_of(bot, asked)).status == "cancelled"
        await bot.ask("three?", group="g", sender="b")
        assert sum(message.role == "assistant" for message in conversation(bot.model.requests[-1])) == 1


@pytest.mark.parametrize("content", NO_CANCEL)
def test_what_only_looks_like_a_cancel_is_none(content):
    assert steer(message(content), [], ["Hub"]) != "cancel"


@pytest.mark.parametrize(("first", "last"), [("where is the nearest bus", "stop"), ("订单要怎么才能", "取消")])
async def test_a_word_that_finishes_a_sentence_of_the_burst_is_no_cancel(mock_clock, first, last):
    async with open_bot() as bot:
        bot.model.otherwise = [5, "Like so."]
        await bot.say(first)
        await bot.advance(1)
        await bot.say(last)
        await bot.advance(30)
        assert bot.chat.texts() == ["Like so."]
        assert bot.model.requests[-1].messages[-1].content == f"{first}\n{last}"


@pytest.mark.parametrize(
    ("first", "pause", "word"),
    [("where is the bus?", 1, "stop"), ("where is the bus", 2, "stop"), ("where is the bus", 1, "never mind")],
)
async def test_a_cancel_that_finishes_no_sentence_holds(mock_clock, first, pause, word):
    async with open_bot() as bot:
        bot.model.otherwise = [5, "There."]
        await bot.say(first)
        await bot.advance(pause)
        await bot.say(word)
        await bot.advance(30)
        assert bot.chat.texts() == ["Stopped."]


@pytest.mark.parametrize("acts", [False, True])
async def test_a_mention_is_answered_though_the_turn_before_it_might_choose_silence(mock_clock, tools, acts):
    class Guessing:
        async def decide(self, bundle, batch):
            return Verdict(reply=True, reason="guess", optional=len(bundle[-1].segments) == 1)

    @asynccontextmanager
    async def policy() -> AsyncIterator[ReplyPolicy]:
        yield Guessing()

    toml = f"""{NO_PRE_REPLY}
[plugins.sandbox]
default = "allow"
[agents.bot]
extends = "standard"
plugins = ["model", "chat", "x", "guessing"]
without = ["reply_policy"]
"""
    async with open_bot(toml, plugins={**tools, "guessing": plugin(services=[policy])}) as bot:
        bot.model.script(*[call("work")] * acts)
        optional = template("optional")
        bot.model.otherwise = lambda request: [3, "[silence]" if optional in prompt_text(request) else "The 9:04."]
        await bot.say("Which train should we take?", group="g")
        await bot.advance(1)
        called = await bot.say("and what do you say", group="g", mention=True)
        await bot.advance(30)
        assert (bot.chat.texts(), (await fate_of(bot, called)).status) == (["The 9:04."], "answered")


async def test_a_turn_that_runs_across_a_reset_stays_out_of_the_new_conversation(mock_clock):
    async with open_bot(OPEN) as bot:
        bot.model.script([20, "An old answer."])
        await bot.say("an old question")
        await bot.advance(1)
        await bot.say("/reset")
        await bot.say("who wrote Middlemarch?")
        await bot.advance(30)
        await bot.ask("when?")
        assert "old" not in (prompt := prompt_text(bot.model.requests[-1]))
        assert "Middlemarch" in prompt
