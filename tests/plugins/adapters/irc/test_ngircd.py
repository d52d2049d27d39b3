"""The irc adapter on a real server."""

import pytest
from hosted import standard_bot
from ngircd_server import ngircd, person

from hubbub.contrib.testing.adapters import eventually
from hubbub.schemas import InputError, Mention, Text


@pytest.fixture
async def platform(real):
    return real


async def detail(rig, words):
    await eventually(lambda: rig.statuses and words in rig.statuses[-1].detail, f"a status with {words!r}")
    return rig.statuses[-1]


async def test_a_line_break_or_a_control_code_never_becomes_a_command(rig, platform):
    async with rig.running():
        text = "one\r\nQUIT :bye\rPART #lab\n\n\x01VERSION\x01\0\u2028\x034red\n:colon"
        assert (await rig.deliver(text)).status == "sent"
        for chat in "#lab\r\nQUIT", "#lab,alice", "alice", "#other", "private:a b", "private:#lab", "private:a,b":
            assert (await rig.deliver("astray", chat_id=chat)).status == "rejected"
        assert (await rig.deliver(" \n")).status == "rejected"
        await rig.deliver(Mention("x", "bob\nQUIT"), " last")
        await platform.alice.do()
        assert await platform.shown() == [
            "one",
            "QUIT :bye",
            "PART #lab",
            "VERSION",
            "4red",
            ":colon",
            "bob",
            "QUIT: last",
        ]
        assert rig.statuses[-1].connected


async def test_a_line_beyond_the_declared_length_is_not_cut_off_by_the_server(rig, platform):
    async with rig.running():
        await rig.deliver(text := "字🚀x" * 200)
        await platform.alice.do()
    assert "".join(await platform.shown()) == text


async def test_a_message_has_the_bots_nick_and_its_channel_as_the_title(rig, platform):
    async with rig.running():
        await platform.say("hello")
        event = await rig.heard("hello")
    assert (event.bot_name, event.chat_title) == (platform.settings["nick"].strip('"'), "#lab")


async def test_a_reply_of_seventeen_lines_comes_in_a_few_with_nothing_lost(platform, tmp_path):
    async with standard_bot(tmp_path, platform, "owner") as bot:
        bot.model.script(
            "\n\n".join(f"{n}. Step number {n} of the recipe is quite a simple one." for n in range(1, 18))
        )
        await eventually(lambda: any(line.startswith(":hubbub!") for line in platform.alice.lines), "its joining")
        await platform.say("how?", mention=True)
        await eventually(lambda: "number 17" in " ".join(platform.alice.heard()))
        lines = await platform.shown()
    assert (len(lines), " ".join(lines).count("simple one.")) == (3, 17)


async def test_a_guest_talks_in_private_and_the_next_holder_of_the_nick_is_someone_else(rig, platform):
    async with rig.running():
        async with person(platform.server.port, "bob", user="first") as bob:
            await bob.do("PRIVMSG HubBub :my secret")
            asked = await rig.heard("my secret")
            assert (asked.private, asked.sender.name, asked.sender.id[:5]) == (True, "bob", "~bob/")
            assert asked.chat_id == rig.capabilities.private_chat.format(id=asked.sender.id)
            await rig.deliver("kept", chat_id=asked.chat_id)
            await bob.do("NICK away")
            assert bob.heard(to="bob") == ["kept"]
        async with person(platform.server.port, "bob", user="second") as impostor:
            assert (await rig.deliver("for the first", chat_id=asked.chat_id)).status == "rejected"
            assert (await rig.deliver("for the account", chat_id="private:bob")).status == "rejected"
            await impostor.do("PRIVMSG hubbub :it is me")
            assert (await rig.heard("it is me")).sender.id != asked.sender.id
            assert impostor.heard() == []


async def test_a_channel_operator_who_is_not_logged_in_has_no_role(rig, platform):
    async with rig.running():
        await platform.say("obey")
        sender = (await rig.heard("obey")).sender
        assert (sender.roles, sender.id[0]) == ((), "~")
        assert "nobody has an owner's rights" in rig.statuses[-1].detail


async def test_a_guest_cannot_be_made_an_owner(rig, platform):
    platform.tables = '[roles]\nowner = ["irc:~alice/0123456789abcdef"]'
    with pytest.raises(InputError, match="not logged in"):
        async with rig.running():
            pass


async def test_talk_is_read_as_people_see_it(rig, platform):
    async with rig.running():
        await platform.alice.do(
            "NOTICE #lab :a notice",
            "PRIVMSG hubbub :\x01VERSION\x01",
            "PRIVMSG #LAB :\x01ACTION waves\x01",
            "PRIVMSG #lab :\x02bold\x02 \x0304,01red\x03",
            b"PRIVMSG #lab :caf\xe9",
            "PRIVMSG #lab :HUBBUB, !help",
            "PRIVMSG #lab :see example.org/hubbub or hubbubs",
            "PRIVMSG #lab :alice: me",
            "PRIVMSG #lab :what now, hubbub?",
        )
        last = await rig.heard("what now")
    us = Mention(last.bot_id, "hubbub")
    assert [event.segments for event in rig.events] == [
        (Text("* alice waves"),),
        (Text("bold red"),),
        (Text("café"),),
        (us, Text("!help")),
        (Text("see example.org/hubbub or hubbubs"),),
        (Mention(last.sender.id, "alice"), Text("me")),
        (Text("what now, hubbub?"), us),
    ]


async def test_a_character_that_the_server_cuts_in_two_spoils_nothing_else(rig, platform):
    async with rig.running():
        for lead in "a", "ab", "abc":
            await platform.say(lead + "字" * 164)
        await eventually(lambda: len(rig.events) == 3)
    assert [text.count("字") > 140 for text in rig.texts] == [True] * 3


async def test_a_moderated_channel_rejects_and_a_kick_is_followed_by_a_join(rig, platform):
    platform.settings["ping_seconds"] = 0.3
    async with rig.running():
        await platform.alice.do("MODE #lab +m")
        receipt = await rig.deliver("muted")
        assert (receipt.status, "404" in receipt.reason) == ("rejected", True)
        await platform.alice.do("MODE #lab -m+i", "KICK #lab hubbub")
        await detail(rig, "not in #lab: Cannot join channel (+i)")
        assert (await rig.send("outside")).status == "retry"
        await platform.alice.do("MODE #lab -i")
        await rig.deliver("back")
        await eventually(lambda: platform.alice.heard() == ["back"])


async def test_it_joins_with_a_key_and_wins_back_its_nick(rig, platform):
    platform.settings |= {"channels": '["#lab Sesame"]', "ping_seconds": 0.2}
    await platform.alice.do("MODE #lab +k Sesame", "NICK hubbub")
    async with rig.running():
        await detail(rig, "the bot is hubbub1")
        await platform.alice.do("NICK alice")
        await eventually(lambda: "taken" not in rig.statuses[-1].detail)
        await rig.deliver("it is I")
        await eventually(lambda: platform.alice.heard("hubbub") == ["it is I"])


async def test_a_connection_that_falls_silent_is_replaced(rig, platform):
    platform.settings |= {"ping_seconds": 0.1, "timeout_seconds": 1}
    async with rig.running():
        platform.relay.silent = True
        await detail(rig, "stopped answering")
        platform.relay.silent = False
        await rig.connected()


async def test_tls_checks_the_certificate(rig, platform, monkeypatch):
    platform.settings |= {"server": f'"127.0.0.1:{platform.server.tls_port}"', "tls": "true"}
    async with rig.running(connected=False):
        assert not (await detail(rig, "certificate is not trusted")).connected
    monkeypatch.setenv("SSL_CERT_FILE", str(platform.server.authority))
    async with rig.running():
        await rig.deliver("sealed")
        await eventually(lambda: platform.alice.heard() == ["sealed"])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"sasl_password": '"open sesame"'}, "does not offer SASL"),
        ({"nick": '"longerthannine"'}, "Choose another `nick`"),
        ({"tls": "true", "timeout_seconds": 0.5}, "Check `server` and `tls`"),
    ],
)
async def test_the_status_says_why_it_cannot_connect(rig, platform, settings, words):
    platform.settings |= settings
    async with rig.running(connected=False):
        assert not (await detail(rig, words)).connected


async def test_a_servers_password(rig, platform, tmp_path_factory):
    with ngircd(tmp_path_factory.mktemp("locked"), password="open sesame") as server:
        platform.settings["server"] = f'"127.0.0.1:{server.port}"'
        async with rig.running(connected=False):
            await detail(rig, "`server_password`")
        platform.settings["server_password"] = '"open sesame"'
        async with rig.running():
            assert (await rig.deliver("in")).status == "sent"
