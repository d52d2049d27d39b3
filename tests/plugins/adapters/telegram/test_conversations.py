"""A whole standard agent on Telegram, in real time."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import pytest
from bots import AT_ONCE, NO_PRE_REPLY, prompt_text
from fake_telegram import FORUM, GROUP, SMALL_GROUP, bad, flood, units

from hubbub.contrib.testing import ScriptedModel, call, plugin
from hubbub.contrib.testing.adapters import eventually
from hubbub.kernel import App, Manifest, tool
from hubbub.schemas import Model

AGENT = """
[agents.bot]
extends = "standard"
owners = ["telegram:101"]
plugins = ["model", "telegram", "scheduler", "boiler"]
"""
STREAMING = "edit_interval_seconds = 0.05"
ASKING = '[plugins.sandbox]\ndefault = "ask"\n'
ALLOWING = '[plugins.sandbox]\ndefault = "allow"\n'


class Agent:
    def __init__(self, telegram, folder):
        self.telegram, self.path, self.model, self.lit = telegram, folder / "plugins.toml", ScriptedModel(), []

    @asynccontextmanager
    async def running(self, *steps, settings="stream = false", tables=ALLOWING):
        @asynccontextmanager
        async def model() -> AsyncIterator[Model]:
            yield self.model

        @tool
        async def light_boiler(degrees: int) -> str:
            """Light the boiler."""
            self.lit.append(degrees)
            return "lit"

        self.model.script(*steps)
        self.path.write_text(self.telegram.toml(settings) + AT_ONCE + NO_PRE_REPLY + tables + AGENT)
        plugins = {
            "model": plugin(manifest=Manifest(scope="process"), services=[model]),
            "boiler": plugin(tools=[light_boiler]),
        }
        async with App(self.path, plugins=plugins, env={}).running():
            yield

    async def warm_up(self):
        """No draft is shown before a model's first whole answer."""
        self.telegram.say("hello", chat=303)
        await self.said("echo")

    async def said(self, words):
        return await eventually(lambda: next((s for s in self.telegram.sent if words in s.text), None), repr(words))


@pytest.fixture
async def agent(telegram, tmp_path):
    return Agent(telegram, tmp_path)


@pytest.mark.parametrize("streamed", [False, True])
async def test_p1_4500_rockets_come_whole_in_parts_of_at_most_4096_utf16_units(agent, telegram, streamed):
    async with agent.running(settings=STREAMING if streamed else "stream = false"):
        await agent.warm_up()
        agent.model.script(["🚀" * 3000, 1.0 * streamed, "🚀" * 1500])
        telegram.say("@helper_bot launch")
        await eventually(lambda: "".join(telegram.texts[1:]) == "🚀" * 4500)
    assert [units(text) for text in telegram.texts[1:]] == [4096, 4096, 808]
    assert bool(telegram.called("editMessageText")) == streamed
    assert all("not modified" in refusal for refusal in telegram.refused)


LINK = "[the release notes](https://example.org/a_b?x=(1)&y=2)"
CODE = "\n".join(f"print({number} < a_b * 2)" for number in range(300))
ACROSS_THE_CUTS = f"{'word ' * 814}{LINK} says a_b (v2.1)!\n\n```python\n{CODE}\n```\nThe end."


async def test_p2_a_link_and_a_fence_across_the_cut_parse_in_every_part(agent, telegram):
    async with agent.running(ACROSS_THE_CUTS):
        telegram.say("@helper_bot what is new?")
        await agent.said("The end.")
    entities = [entity for sent in telegram.sent for entity in sent.entities]
    marked = [each for sent in telegram.sent for each in sent.marked]
    assert not telegram.refused
    assert telegram.texts[1].startswith("the release notes says a_b (v2.1)!")
    assert (marked[0], entities[0]["url"]) == (("text_link", "the release notes"), "https://example.org/a_b?x=(1)&y=2")
    assert [(entity["type"], entity["language"]) for entity in entities[1:]] == [("pre", "python")] * 2
    assert "\n".join(text for _, text in marked[1:]) == CODE


async def test_p2_a_part_whose_formatting_is_refused_goes_as_plain_text(agent, telegram):
    telegram.fail("sendMessage", None, bad("can't parse entities: unexpected end of an entity"))
    async with agent.running(ACROSS_THE_CUTS):
        telegram.say("@helper_bot what is new?")
        await agent.said("The end.")
    assert [bool(sent.entities) for sent in telegram.sent] == [False, False, True]
    assert telegram.texts[1].startswith(f"{LINK} says a_b (v2.1)!")
    assert re.findall(r"print.*", "\n".join(telegram.texts)) == CODE.splitlines()


async def test_p3_after_a_429_it_waits_and_goes_on_at_that_part(agent, telegram):
    telegram.fail("sendMessage", None, None, flood(1))
    async with agent.running("\n\n".join(letter * 4000 for letter in "abcd")):
        telegram.say("@helper_bot spell")
        await agent.said("ddd")
    calls = telegram.called("sendMessage")
    assert [each.params["text"][0] for each in calls] == [*"abccd"]
    assert calls[3].time - calls[2].time >= 0.99


@pytest.mark.parametrize(
    ("where", "topic"),
    [({}, None), ({"message_thread_id": 1, "is_topic_message": True}, None), ({"topic": 73}, 73)],
    ids=["General", "General by its id", "topic 73"],
)
async def test_p4_replies_and_reminders_omit_id_1_and_keep_73(agent, telegram, where, topic):
    async with agent.running(call("schedule_add", task="Stretch now", after_seconds=1, reminder=True), "Will do."):
        telegram.say("@helper_bot remind me", chat=FORUM, **where)
        await agent.said("Will do.")
        reminder = await agent.said("Stretch now")
    assert [(sent.chat, sent.topic) for sent in telegram.sent] == [(FORUM, topic)] * 2
    assert reminder.pings == [101]
    assert not telegram.refused


async def test_p4_a_reminder_for_a_deleted_topic_is_never_rerouted(agent, telegram):
    async with agent.running(
        call("schedule_add", task="Stretch now", after_seconds=1, reminder=True), "Will do.", "Hi."
    ):
        telegram.say("@helper_bot remind me", chat=FORUM, topic=73)
        await agent.said("Will do.")
        telegram.topics.clear()
        await eventually(lambda: telegram.refused)
        telegram.say("@helper_bot hello", chat=FORUM)
        await agent.said("Hi.")
    assert telegram.refused == ["Bad Request: message thread not found"]
    assert telegram.texts == ["Will do.", "Hi."]


async def test_p6_what_the_model_writes_stays_text_and_pings_nobody(agent, telegram):
    words = "@everyone <@&7001> <!channel> [CQ:at,qq=all] @user202"
    async with agent.running(f'{words} [you](tg://user?id=202) <a href="tg://user?id=202">you</a>'):
        telegram.say("@helper_bot call them")
        sent = await agent.said(words)
    assert sent.text.endswith('you (tg://user?id=202) <a href="tg://user?id=202">you</a>')
    assert not sent.pings


async def test_a_reply_is_streamed_as_edits_of_one_message(agent, telegram):
    async with agent.running(settings=STREAMING):
        await agent.warm_up()
        agent.model.script(["It is **very", 1.0, " much** so", 0.3, ", yes."])
        telegram.say("is it?", chat=101)
        sent = await agent.said("yes.")
    assert telegram.texts[1:] == ["It is very much so, yes."]
    assert sent.earlier[0].startswith("It is")
    assert sent.marked == [("bold", "very much")]


async def test_only_an_owners_press_of_the_button_approves(agent, telegram):
    async with agent.running(call("light_boiler", degrees=60), "It is lit.", tables=ASKING):
        telegram.say("@helper_bot light it", chat=FORUM, topic=73)
        request = await agent.said("light_boiler")
        presses = [telegram.press("Approve", user=202)]
        await eventually(lambda: len(telegram.sent) == 2)
        assert (agent.lit, bool(request.keyboard)) == ([], True)
        presses.append(telegram.press("Approve", user=101))
        await agent.said("It is lit.")
        await eventually(lambda: telegram.answered == presses and not request.keyboard)
    assert agent.lit == [60]
    assert [kind for kind, text in request.marked if "light_boiler" in text] == ["pre"]
    assert {sent.topic for sent in telegram.sent} == {73}


@pytest.mark.parametrize("answer", ["/stop", "/deny {code}"])
async def test_buttons_go_with_their_turn_in_every_chat_and_after_a_restart(agent, telegram, answer):
    telegram.chats[101] = {"id": 101, "type": "private"}
    async with agent.running(call("light_boiler", degrees=60), tables=ASKING):
        telegram.say("@helper_bot light it", user=202)
        await eventually(lambda: len(telegram.sent) == 2)
        for chat in GROUP, 101:  # by the answers, the requests' receipts are stored
            telegram.say("/help", chat=chat, user=303)
        await eventually(lambda: len(telegram.sent) == 4)
    requests, code = telegram.sent[:2], telegram.sent[0].keyboard[0][0]["callback_data"].split()[1]
    assert {sent.chat for sent in requests if sent.keyboard} == {GROUP, 101}
    async with agent.running("As you wish.", tables=ASKING):
        telegram.say(answer.format(code=code), user=202 if answer == "/stop" else 101)
        await eventually(lambda: not any(sent.keyboard for sent in requests))
    assert not agent.lit


async def test_a_command_with_our_name_is_run_and_one_with_another_bots_is_not(agent, telegram):
    async with agent.running():
        telegram.say("/help@other_bot")
        telegram.say("/help@HELPER_bot", chat=FORUM)
        await agent.said("/stop")
        telegram.say("@helper_bot hello")
        await agent.said("echo")
    assert [sent.chat for sent in telegram.sent] == [FORUM, GROUP]


async def test_a_group_keeps_its_history_when_it_becomes_a_supergroup(agent, telegram):
    async with agent.running("Noted."):
        telegram.say("@helper_bot the door code is tulip", chat=SMALL_GROUP)
        await agent.said("Noted.")
        telegram.migrate(SMALL_GROUP, -1005)
        await eventually(lambda: not telegram.pending)
    async with agent.running("It is tulip."):
        telegram.say("@helper_bot which code?", chat=-1005)
        assert (await agent.said("It is tulip.")).chat == -1005
    assert "the door code is tulip" in prompt_text(agent.model.requests[-1])


async def test_p9_an_update_that_comes_again_after_a_restart_gets_one_turn(agent, telegram):
    async with agent.running("Once."):
        message = telegram.say("@helper_bot hello")
        await agent.said("Once.")
    telegram.push(message=message)
    async with agent.running("Next."):
        telegram.say("@helper_bot more")
        await agent.said("Next.")
    assert len(agent.model.requests) == 2
