import pytest
import trio
from bots import NO_PRE_REPLY, fate_of, prompt_text, tool_results

from hubbub.contrib.testing import call, open_bot, plugin
from hubbub.kernel import tool
from hubbub.schemas import Mention, Scope, Turn

CONFIG = f"""{NO_PRE_REPLY}
[plugins.sandbox]
default = "allow"
[roles]
member = ["chat:owner", "chat:b"]
[agents.bot]
extends = "standard"
owners = ["chat:owner"]
plugins = ["model", "chat", "merger", "x"]
"""


@pytest.fixture
def seen():
    return []


@pytest.fixture
def merging(seen):
    @tool
    async def work(turn: Turn) -> str:
        """Work."""
        seen.append((turn.roles, turn.audience.scopes))
        await trio.sleep(10)
        return "worked"

    return lambda toml="": open_bot(toml + CONFIG, plugins={"x": plugin(tools=[work])})


async def all_ask(bot, *senders):
    events = []
    for sender in senders:
        events.append(await bot.say(f"What does {sender} need?", group="g", mention=True, sender=sender))
        await bot.advance(0.4)
    await bot.advance(2)
    return events


def mentioned(sent):
    return [segment.user_id for segment in sent.segments if isinstance(segment, Mention)]


async def test_people_who_ask_together_get_one_reply_that_addresses_each(mock_clock, merging):
    async with merging() as bot:
        events = await all_ask(bot, "a", "b", "c")
        await bot.advance(10)
        [request], [sent] = bot.model.requests, bot.chat.sent
        assert all(f"does {sender} need" in request.messages[-1].content for sender in "abc")
        assert mentioned(sent) == ["a", "b", "c"]
        assert len({await fate_of(bot, event) for event in events}) == 1
        assert await bot.reply() is sent
        assert "later" in await bot.ask("And later?", group="g", sender="b")


async def test_someone_alone_waits_no_longer_than_the_window(mock_clock, merging):
    async with merging() as bot:
        await bot.say("What do I need?", group="g", mention=True)
        await bot.reply(within=1.6)
        assert "Several people" not in prompt_text(bot.model.requests[0])


async def test_other_peoples_chatter_does_not_lengthen_the_wait(mock_clock, merging):
    async with merging() as bot:
        await bot.say("What do I need?", group="g", mention=True)
        await bot.advance(1.4)
        await bot.say("lol", group="g", sender="z")
        await bot.reply(within=0.2)


async def test_other_chats_long_requests_and_a_crowd_are_not_merged(mock_clock, merging):
    async with merging("[plugins.merger]\nmax_senders = 2\n") as bot:
        await bot.say("word " * 200, group="g", mention=True, sender="long")
        await bot.say("Private?", sender="a")
        await bot.say("Elsewhere?", group="h", mention=True, sender="a")
        await all_ask(bot, "a", "b", "c")
        await bot.advance(10)
        assert sorted("Several people" in prompt_text(r) for r in bot.model.requests) == [False] * 4 + [True]


async def test_a_merged_turn_has_the_shared_rights_and_no_private_scope(mock_clock, merging, seen):
    async with merging() as bot:
        await bot.ask("my locker is 4471", sender="owner")
        bot.model.script(call("work"))
        await all_ask(bot, "owner", "b")
        assert seen == [({"member"}, {Scope("chat", "chat:g"), Scope("agent", "bot")})]
        assert "4471" not in prompt_text(bot.model.requests[-1])


async def test_a_merged_turn_outlives_a_restart_and_holds_up_each_of_its_lanes(mock_clock, merging, seen):
    async with merging() as bot:
        bot.model.script(call("work"), [60, "lost"], "For both.", "For b.")
        await all_ask(bot, "a", "b")
        await bot.say("And who wrote Middlemarch?", group="g", mention=True, sender="b")
        await bot.advance(15)
        await bot.restart()
        await bot.advance(15)
        assert ([text.strip() for text in bot.chat.texts()], len(seen)) == (["For both.", "For b."], 1)


@pytest.mark.parametrize(("stopper", "other"), ["ab", "ba"])
@pytest.mark.parametrize("word", ["/stop", "never mind"])
async def test_when_one_stops_early_the_turn_starts_again_for_the_other(mock_clock, merging, stopper, other, word):
    async with merging() as bot:
        bot.model.script([60, "For both."])
        events = dict(zip("ab", await all_ask(bot, "a", "b"), strict=True))
        await bot.say(word, group="g", sender=stopper)
        await bot.advance(100)
        assert sorted(bot.chat.texts()) == ["Stopped.", f"echo: What does {other} need?"]
        assert (await fate_of(bot, events[stopper])).status == "cancelled"


@pytest.mark.parametrize(("stopper", "other"), ["ab", "ba"])
async def test_when_one_stops_late_the_tool_runs_on_for_the_other(mock_clock, merging, stopper, other):
    async with merging() as bot:
        bot.model.script(call("work"), "For one.")
        events = dict(zip("ab", await all_ask(bot, "a", "b"), strict=True))
        await bot.say("/stop", group="g", sender=stopper)
        await bot.advance(100)
        assert tool_results(request := bot.model.requests[-1]) == ["worked"]
        assert f'{stopper} said "Never mind' in prompt_text(request)
        assert stopper not in mentioned(bot.chat.sent[-1])
        assert [(await fate_of(bot, events[who])).status for who in (stopper, other)] == ["cancelled", "answered"]


async def test_when_all_stop_it_ends(mock_clock, merging):
    async with merging() as bot:
        bot.model.script(call("work"))
        events = await all_ask(bot, "a", "b")
        for sender in "ab":
            await bot.say("/stop", group="g", sender=sender)
        await bot.advance(100)
        assert len(bot.model.requests) == 1
        assert {(await fate_of(bot, event)).status for event in events} == {"cancelled"}
