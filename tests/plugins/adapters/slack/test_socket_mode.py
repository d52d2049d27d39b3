"""Acknowledgements, retries, renewed connections, and what the adapter says while it is not connected."""

import pytest
import trio
import trio.lowlevel
from fake_slack import APP_TOKEN, BOT_TOKEN
from ports import free_port

from hubbub.contrib.testing.adapters import eventually
from hubbub.kernel import App
from hubbub.schemas import HubbubError


async def trouble(rig, words):
    return await eventually(lambda: [s for s in rig.statuses if not s.connected and words in s.detail], words)


async def test_an_envelope_is_acknowledged_only_once_it_is_stored(rig, slack):
    async with rig.running():
        rig.refusing = True
        await slack.say("held")
        await eventually(lambda: rig.refused > 2)
        assert len(slack.unacknowledged) == 1
        slack.retry()
        rig.refusing = False
        await eventually(lambda: not slack.unacknowledged)
    assert (len(rig.events), rig.texts) == (2, ["held"])


async def test_a_renewed_connection_overlaps_the_old_one(rig, slack):
    async with rig.running():
        since, [old] = len(rig.statuses), slack.peers
        old.post({"type": "disconnect", "reason": "warning"})
        await eventually(lambda: len(slack.peers) == 2)
        slack.peers.reverse()
        await slack.say("on the old one")
        old.post({"type": "disconnect", "reason": "refresh_requested"})
        await eventually(lambda: not slack.unacknowledged)
        old.post(1000)
        await eventually(lambda: len(slack.peers) == 1)
        await slack.say("on the new one")
        await rig.heard("on the new one")
        assert {(s.connected, s.detail) for s in rig.statuses[since:]} == {(True, "hubbub (U0BOT) in Acme")}
    assert rig.texts == ["on the old one", "on the new one"]


async def test_a_connection_that_answers_no_ping_is_replaced(rig, slack):
    slack.settings = "ping_seconds = 0.2"
    async with rig.running():
        slack.peers[0].stream.send_all = lambda _: trio.Event().wait()
        await trouble(rig, "ping")
        await slack.say("later")
        await rig.heard("later")


@pytest.mark.parametrize("token", ["bot_token", "app_token"])
async def test_a_refused_token_is_named(rig, slack, caplog, token):
    setattr(slack, token, "another")
    async with rig.running(connected=False):
        await trouble(rig, f"Set `{token}`")
    assert not [secret for secret in (BOT_TOKEN, APP_TOKEN) if secret in caplog.text + repr(rig.statuses)]


@pytest.mark.parametrize(
    ("reason", "remedy"), [("link_disabled", "Turn it on"), ("too_many_websockets", "`app_token`")]
)
async def test_a_dismissal_is_shown_with_its_remedy(rig, slack, reason, remedy):
    async with rig.running():
        slack.peers[0].post({"type": "disconnect", "reason": reason})
        assert await trouble(rig, remedy)


async def test_malformed_envelopes_are_skipped_and_acknowledged(rig, slack):
    async with rig.running():
        for frame in ["{", "[]", '{"type": 1}', '{"type": "new"}', b"\xff"]:
            slack.peers[0].post(frame)
        message = {"type": "message", "channel": "C0900", "ts": "1.2"}
        for kind in ["events_api", "interactive", "slash_commands", "new"]:
            for payload in [None, {}, {"event": {}}, {"event": message}, {"event": message | {"text": 5}}]:
                slack.envelope(kind, payload)
        await slack.say("half \ud83d an emoji")
        await eventually(lambda: not slack.unacknowledged)
    assert rig.texts == ["half \ufffd an emoji"]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (f'bot_token = "{APP_TOKEN}"\napp_token = "{BOT_TOKEN}"', "starts with xoxb-"),
        (f'bot_token = "{BOT_TOKEN}"\napp_token = "{APP_TOKEN}"\nchannels = ["#general"]', "not its name"),
    ],
)
async def test_a_wrong_setting_is_named(tmp_path, table, words):
    (path := tmp_path / "plugins.toml").write_text(f'[plugins.slack]\n{table}\n[agents.a]\nplugins = ["slack"]')
    with pytest.raises(HubbubError, match=words) as raised:
        async with App(path, env={}).running():
            pass
    assert "hush" not in str(raised.value)


async def test_an_api_out_of_reach_is_shown_with_its_remedy(rig, slack):
    slack.http = f"http://127.0.0.1:{free_port()}"
    async with rig.running(connected=False):
        assert await trouble(rig, "Check the network and HTTPS_PROXY")
