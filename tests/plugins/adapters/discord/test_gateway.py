"""Heartbeats, resuming, and what the adapter says while it is not connected."""

import pytest
from fake_discord import THREAD, TOKEN
from ports import free_port
from starlette.responses import Response

from hubbub.contrib.testing.adapters import eventually
from hubbub.kernel import App
from hubbub.plugins.adapters.discord import gateway, session
from hubbub.schemas import HubbubError

HEARTBEAT, IDENTIFY, RESUME = 1, 2, 6


@pytest.fixture(autouse=True)
def _hurry(monkeypatch):
    monkeypatch.setattr(gateway, "IDENTIFY_SECONDS", 0)
    monkeypatch.setattr(session, "SAVE_SECONDS", 0.02)


def sent(discord, op):
    return [frame["d"] for frame in discord.frames if frame["op"] == op]


async def trouble(rig, words):
    return await eventually(lambda: [s for s in rig.statuses if not s.connected and words in s.detail], words)


async def test_a_heartbeat_names_only_what_is_stored(rig, discord):
    discord.heartbeat_ms = 200
    async with rig.running():
        await eventually(lambda: 2 in sent(discord, HEARTBEAT))
        rig.refusing = True
        await discord.say("held")
        await eventually(lambda: rig.refused)
        beats = len(sent(discord, HEARTBEAT))
        await eventually(lambda: len(sent(discord, HEARTBEAT)) > beats + 2)
        assert sent(discord, HEARTBEAT)[-1] == 2
        rig.refusing = False
        await eventually(lambda: sent(discord, HEARTBEAT)[-1] >= 3)


async def test_it_beats_at_once_when_asked_to(rig, discord):
    discord.heartbeat_ms = 10**9
    async with rig.running():
        discord.peers[0].post({"op": 1, "d": None})
        await eventually(lambda: sent(discord, HEARTBEAT))
        assert rig.statuses[-1].detail == "hubbub (100)"


async def test_a_connection_that_answers_no_heartbeat_is_left_and_resumed(rig, discord):
    discord.heartbeat_ms = 200
    async with rig.running():
        discord.answers_heartbeats = False
        await trouble(rig, "heartbeat")
        discord.answers_heartbeats = True
        await eventually(lambda: sent(discord, RESUME))
    assert len(sent(discord, IDENTIFY)) == 1


@pytest.mark.parametrize("ending", [{"op": 7, "d": None}, {"op": 9, "d": True}, 4000, 4008])
async def test_it_resumes_at_the_sessions_own_address(rig, discord, ending):
    async with rig.running():
        discord.peers[0].post(ending)
        await discord.say("meanwhile")
        await rig.heard("meanwhile")
        assert discord.peers[-1].path.startswith("/resume/")
    assert len(sent(discord, IDENTIFY)) == 1


@pytest.mark.parametrize("ending", [{"op": 9, "d": False}, 4007, 4009])
async def test_a_session_that_is_over_gives_way_to_a_new_one(rig, discord, ending):
    async with rig.running():
        discord.sessions.clear()
        discord.peers[0].post(ending)
        await discord.say("anew")
        await rig.heard("anew")
    assert (len(sent(discord, IDENTIFY)), sent(discord, RESUME)) == (2, [])


async def test_a_session_outlives_its_own_address(rig, discord):
    discord.resume_url = f"ws://127.0.0.1:{free_port()}"
    async with rig.running():
        await discord.drop()
        await discord.say("meanwhile")
        await rig.heard("meanwhile")
        await trouble(rig, "cannot reach 127.0.0.1")


async def test_a_restart_resumes_after_the_last_stored_event_and_still_knows_threads(rig, discord):
    async with rig.running():
        await discord.say("before")
        await rig.heard("before")
    await discord.say("while away", channel=THREAD)
    async with rig.running():
        event = await rig.heard("while away")
    assert ([each["seq"] for each in sent(discord, RESUME)], len(rig.events)) == ([3], 2)
    assert (event.chat_id, event.thread, event.bot_id) == ("900", THREAD, "100")


async def test_other_intents_need_a_new_session(rig, discord):
    async with rig.running():
        pass
    discord.settings, discord.may_read_content = "message_content = false", False
    async with rig.running():
        await discord.say("unreadable")
        await discord.say("readable", mention=True)
        await rig.heard("readable")
    assert (rig.texts, sent(discord, RESUME)) == (["readable"], [])


async def test_a_message_whose_channel_cannot_be_looked_up_comes_again(rig, discord):
    discord.faults["channel"] = [Response(status_code=503)]
    async with rig.running():
        await discord.say("in a thread", channel=THREAD)
        assert (await rig.heard("in a thread")).thread == THREAD


@pytest.mark.parametrize(
    ("state", "remedy", "starts"),
    [
        ({"token": "another"}, "set `token`", 0),
        ({"may_read_content": False}, "Message Content Intent", 1),
        ({"starts_left": 3}, "no other program uses this token", 0),
    ],
)
async def test_a_refusal_is_shown_with_its_remedy(rig, discord, caplog, state, remedy, starts):
    vars(discord).update(state)
    async with rig.running(connected=False):
        await trouble(rig, remedy)
    assert len(sent(discord, IDENTIFY)) == starts
    assert TOKEN not in caplog.text + repr(rig.statuses)


async def test_malformed_frames_and_events_are_skipped(rig, discord):
    async with rig.running():
        for frame in ["{", "[]", '{"op": "x"}', '{"op": 99}', '{"op": 0}', b"\xff", "[" * 100_000]:
            discord.peers[0].post(frame)
        for name in ["MESSAGE_CREATE", "MESSAGE_UPDATE", "MESSAGE_DELETE", "INTERACTION_CREATE", "GUILD_ROLE_UPDATE"]:
            for data in [None, [], {}, {"id": "../x", "edited_timestamp": 5}]:
                discord.dispatch(name, data)
        await discord.say("half \ud83d an emoji")
        await rig.heard("half \ufffd an emoji")
    assert (len(rig.events), sent(discord, RESUME)) == (1, [])


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('token = "Bot abcdefgh"', 'without "Bot "'),
        ('token = "x"\nchannels = ["#general"]', "Developer Mode"),
        ('token = "x"\nusers = []', "lets nobody in"),
        ('token = "x"\napi_url = "discord.com"', "https://"),
    ],
)
async def test_a_wrong_setting_is_named(tmp_path, table, words):
    (path := tmp_path / "plugins.toml").write_text(f'[plugins.discord]\n{table}\n[agents.a]\nplugins = ["discord"]')
    with pytest.raises(HubbubError, match=words) as raised:
        async with App(path, env={}).running():
            pass
    assert "abcdefgh" not in str(raised.value)


async def test_a_channel_that_can_never_be_looked_up_stalls_nothing(rig, discord, caplog):
    discord.faults["channel"] = [Response(status_code=500)] * 100
    async with rig.running():
        await discord.say("in a thread", channel=THREAD)
        await discord.say("after it")
        await rig.heard("after it")
    assert {(event.chat_id, event.thread) for event in rig.events} == {(THREAD, ""), ("900", "")}
    assert "as a chat of its own" in caplog.text


async def test_an_api_out_of_reach_is_shown_with_its_remedy(rig, discord):
    discord.http = f"http://127.0.0.1:{free_port()}"
    async with rig.running(connected=False):
        assert await trouble(rig, "Check the network and HTTPS_PROXY")
