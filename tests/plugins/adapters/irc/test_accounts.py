"""SASL, accounts, tags and flood control, on a strict fake: ngircd has no accounts, and never throws a flood out."""

import time

import pydantic
import pytest
import trio

from hubbub.contrib.testing.adapters import eventually
from hubbub.plugins.adapters.irc.config import Config
from hubbub.schemas import Quote, Sender


@pytest.fixture
async def platform(ircv3):
    return ircv3


@pytest.mark.parametrize("length", [8, 295, 700])  # with 295, the proof fills exactly one line
async def test_sasl(rig, platform, length):
    platform.fake.accounts = {"bot": "p" * length}
    platform.settings |= {"sasl_account": '"bot"', "sasl_password": f'"{"p" * length}"'}
    async with rig.running():
        assert (platform.fake.account, rig.statuses[-1].detail) == ("bot", "")
        assert "MODE hubbub :+B" in platform.fake.lines


async def test_with_a_wrong_password_it_does_not_go_on_as_a_guest(rig, platform):
    platform.fake.accounts = {}
    async with rig.running(connected=False):
        await eventually(lambda: rig.statuses and "SASL failed" in rig.statuses[-1].detail)
    assert not [line for line in platform.fake.lines if line.startswith(("JOIN", "CAP :END"))]


async def test_the_id_is_the_account_whatever_the_nick(rig, platform):
    fake = platform.fake
    fake.online = {"al|away": "Alice", "alice": None, "sly": "~alice/0123456789abcdef", "slier": "role:op:#lab"}
    async with rig.running():
        for nick in fake.online:
            await fake.say(nick, f"from {nick}.")
        await rig.heard("from slier.")
    assert rig.events[0].sender == Sender(id="alice", name="al|away")
    assert [(e.sender.id.partition("/")[0], e.sender.roles) for e in rig.events[1:]] == [
        ("~alice", ()),
        ("~sly", ()),
        ("~slier", ()),
    ]


async def test_an_account_tag_counts_only_while_the_server_vouches_for_it(rig, platform):
    async with rig.running():
        await platform.fake.push(":irc.test CAP hubbub DEL :account-tag")
        await platform.say("unvouched")
        assert (await rig.heard("unvouched")).sender.id.startswith("~")
        await platform.fake.push(":irc.test CAP hubbub NEW :account-tag")
        await eventually(lambda: "CAP REQ :account-tag" in platform.fake.lines)
        await rig.deliver("by now it is acknowledged")
        await platform.say("restored")
        assert (await rig.heard("restored")).sender.id == "alice"


async def test_roles_follow_modes_nicks_and_departures(rig, platform):
    fake = platform.fake
    fake.online["al[1]"] = "alice"
    async with rig.running():
        await fake.say("alice", "listed")
        await fake.push(":x!u@h MODE #lab +bl-lo *!*@* 5 ALICE")
        await fake.push(":alice!user@host NICK al{1}")
        await fake.say("al[1]", "renamed")
        await fake.say("al[1]", "in private", to="hubbub")
        await fake.push(":al[1]!user@host PART #lab")
        await fake.say("al[1]", "gone")
        await rig.heard("gone")
    assert [event.sender.roles for event in rig.events] == [("op:#lab", "voice:#lab"), ("voice:#lab",), (), ()]


async def test_a_private_message_goes_only_to_a_nick_that_is_logged_in_to_the_account(rig, platform):
    fake, chat = platform.fake, {"chat_id": "private:alice", "private": True}
    async with rig.running():
        await rig.deliver("first", **chat)
        fake.online = {"alice": "mallory", "al": "alice"}
        assert (await rig.deliver("stolen", **chat)).status == "rejected"
        await fake.push("@account=alice :alice!user@host NICK al")
        await platform.say("settled")
        await rig.heard("settled")
        await rig.deliver("second", **chat)
    assert [said[:2] for said in fake.said] == [("alice", "first"), ("al", "second")]


async def test_users_limits_private_chats_to_those_accounts(rig, platform):
    platform.settings["users"] = '["Alice"]'
    async with rig.running():
        await platform.fake.say("bob", "unheard", to="hubbub")
        await platform.fake.say("bob", "elsewhere", to="#other")
        await platform.fake.say("bob", "in the channel")
        await platform.fake.say("alice", "in private", to="hubbub")
        await rig.heard("in private")
    assert rig.texts == ["in the channel", "in private"]


async def test_tags_carry_replies_bots_and_times_and_garbage_is_skipped(rig, platform):
    async with rig.running():
        sent = await rig.deliver("a question")
        for line in "", "@", ":", "PRIVMSG", ":a!b@c PRIVMSG", ":a!b@c KICK", "005", "MODE #lab +ooo", "CAP", b"\xff\0":
            await platform.fake.push(line)
        tags = [f"+reply={platform.fake.said[0][2]}", "bot", "time=2026-01-01T00:00:00.000Z"]
        message_id = await platform.fake.say("robot", "beep", tags=tags)
        event = await rig.heard("beep")
    assert (event.message_id, event.sender.is_bot, event.time) == (message_id, True, 1767225600)
    assert (event.segments[0], rig.texts) == (Quote(sent.message_id), ["beep"])


async def test_a_flood_is_paced_and_a_retry_goes_on_where_it_stopped(rig, platform):
    platform.fake.burst, platform.fake.seconds_per_line = 12, 1 / 25
    platform.settings["lines_per_second"] = 20
    lines = [str(number) for number in range(30)]
    async with rig.running():
        hurried = await rig.send("\n".join(lines), part_id="long", deadline=time.time() + 1)
        assert (hurried.status, len(platform.fake.said) < 30) == ("retry", True)
        await rig.deliver("\n".join(lines), part_id="long")
    assert await platform.shown() == lines


async def typed(rig, fake, chat, target):
    async def shown():
        await rig.send(operation="typing", chat_id=chat)
        return f"@+typing=active TAGMSG :{target}" in fake.lines

    await eventually(shown)


async def test_typing_shows_in_each_chat_and_costs_no_look_up(rig, platform, monkeypatch):
    monkeypatch.setattr("hubbub.plugins.adapters.irc.adapter.TYPING_SECONDS", 3600)
    async with rig.running():
        for chat, target in [("#lab", "#lab"), ("private:alice", "alice")] * 2:
            await typed(rig, platform.fake, chat, target)
    assert sum("TAGMSG" in line or "WHOIS" in line for line in platform.fake.lines) == 2


async def test_the_refusal_of_typing_that_was_cancelled_is_not_taken_for_the_next_messages(rig, platform):
    fake, late = platform.fake, trio.Event()
    fake.moderated["#quiet"], platform.settings["channels"] = late, '["#lab", "#quiet"]'

    async def answer_late():
        await trio.sleep(0.2)
        late.set()

    async with rig.running(), trio.open_nursery() as nursery:
        async with trio.open_nursery() as thinking:
            thinking.start_soon(typed, rig, fake, "#quiet", "#quiet")
            await eventually(lambda: "TAGMSG" in fake.lines[-1])
            thinking.cancel_scope.cancel()
        nursery.start_soon(answer_late)
        assert (await rig.send("the reply")).status == "sent"


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"server": "irc.example.org"}, "a host and a port"),
        ({"server": "6667"}, "a host and a port"),
        ({"nick": "a\r\nQUIT"}, "a nick"),
        ({"channels": ["#a,#b"]}, "one channel"),
        ({"channels": ["lab"]}, "one channel"),
        ({"server_password": "a\nb"}, "line break"),
        ({"sasl_account": "bot"}, "needs a `sasl_password`"),
    ],
)
def test_bad_settings_are_explained(setting, words):
    with pytest.raises(pydantic.ValidationError, match=words):
        Config(**{"server": "irc.example.org:6697", "nick": "hubbub"} | setting)
