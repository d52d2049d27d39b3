"""Settings, handshakes, accounts, and connections that come and go."""

import json
import socket
import ssl
from contextlib import AsyncExitStack, suppress

import pytest
import trio
import trustme
from fake_onebot import FakeOneBot
from onebot_rig import configure, connected, eventually, running
from ports import free_port
from trio_websocket import serve_websocket

from hubbub.kernel import App
from hubbub.plugins.adapters.common import link
from hubbub.plugins.common.serving import host_and_port
from hubbub.schemas import HubbubError, InputError


async def mute_client(port):
    """A client that shakes hands and then answers nothing, as one whose network has gone."""
    stream = await trio.open_tcp_stream("127.0.0.1", port)
    await stream.send_all(
        "GET / HTTP/1.1\r\nHost: bot\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
        f"Sec-WebSocket-Key: {'A' * 22}==\r\nAuthorization: Bearer test\r\nX-Self-ID: 10000\r\n"
        "X-Client-Role: Universal\r\n\r\n".encode()
    )
    assert (await stream.receive_some()).startswith(b"HTTP/1.1 101")
    return stream


async def read_until_closed(stream):
    received = b""
    with trio.fail_after(5), suppress(trio.BrokenResourceError):
        async for data in stream:
            received += data
    return received


async def round_trip(rig, qq):
    await qq.wait_connected()
    await rig.status(connected=True)
    count = len(rig.events)
    await qq.say("ping")
    await rig.received(count + 1)
    return (await rig.send("pong")).status


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({}, "exactly one of"),
        ({"listen": 1, "url": "ws://127.0.0.1:1", "access_token": "t"}, "exactly one of"),
        ({"listen": 6199}, "needs an `access_token`"),
        ({"listen": 6199, "access_token": " "}, "needs an `access_token`"),
        ({"listen": 6199, "access_token": "a\nb"}, "access_token: should hold no line break"),
        ({"listen": "ws://127.0.0.1:6199", "access_token": "t"}, "listen: should be a port"),
        ({"listen": 70000, "access_token": "t"}, "listen: should be a port"),
        ({"url": "http://127.0.0.1:1"}, "url: should be a WebSocket address"),
        ({"url": "ws://127.0.0.1:1", "users": ["onebot:201"]}, "should be a QQ number"),
        ({"url": "ws://127.0.0.1:1", "groups": []}, "lets nobody in"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, settings, fault):
    with pytest.raises(InputError, match=fault):
        App(configure(tmp_path, **settings), env={})


def test_a_bare_port_is_on_loopback():
    hosts = [host_and_port(given)[0] for given in ("6199", ":6199", "[::1]:6199", "0.0.0.0:6199")]
    assert hosts == ["127.0.0.1", "127.0.0.1", "::1", "0.0.0.0"]


async def test_a_port_in_use_fails_the_start_but_not_a_command_beside_the_bot(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        path = configure(tmp_path, listen=port, access_token="test")
        with pytest.raises(HubbubError, match=f"plugins.onebot.listen: cannot listen on 127.0.0.1:{port}"):
            async with App(path, env={}).running():
                pass
        async with App(path, env={}, serving=False).running():
            pass


@pytest.mark.parametrize(
    "how",
    [
        {"headers": {"Authorization": "Token a+b/c"}},
        {"headers": {"Authorization": "bearer a+b/c"}},
        {"headers": {"Authorization": "Bearer"}, "path": "/?x=1&access_token=a+b/c"},
        {"headers": {"Authorization": None}, "path": "/any?access_token=a%2Bb%2Fc"},
        {"headers": {"X-Self-ID": None, "X-Client-Role": None}},
        {"roles": ("API", "Event")},
    ],
)
async def test_a_client_connects_in_any_of_the_usual_ways(tmp_path, how):
    async with running(tmp_path, access_token="a+b/c") as rig, FakeOneBot(token="a+b/c").dialing(rig.port, **how) as qq:
        assert await round_trip(rig, qq) == "sent"


@pytest.mark.parametrize(("header", "status"), [(None, 401), ("Bearer", 401), ("Bearer tes", 403), ("Bearer 错", 403)])
async def test_a_bad_token_is_refused_with_one_line_of_advice(tmp_path, caplog, header, status):
    async with running(tmp_path) as rig, FakeOneBot().dialing(rig.port, headers={"Authorization": header}) as qq:
        await qq.until(lambda: len(qq.refusals) >= 2)
    assert (set(qq.refusals), qq.connections) == ({status}, 0)
    assert sum("`access_token`" in line for line in caplog.messages) == 1


async def test_an_event_connection_alone_carries_no_sends(tmp_path):
    async with running(tmp_path) as rig, FakeOneBot().dialing(rig.port, roles=("Event",)) as qq:
        await qq.say("hi")
        await rig.received(1)
        await rig.status(connected=False, detail="Event connection")
        assert (await rig.send("hi")).status == "retry"


async def test_the_port_is_free_again_at_once_and_the_client_comes_back(tmp_path):
    port = free_port()
    async with FakeOneBot().dialing(port) as qq:
        for _ in range(2):
            async with running(tmp_path, port=port) as rig:
                assert await round_trip(rig, qq) == "sent"
            await qq.wait_disconnected()


async def test_a_second_account_gets_no_replies_even_if_it_is_first_after_a_restart(tmp_path, caplog):
    async with connected(tmp_path) as (rig, qq), FakeOneBot(20000).dialing(rig.port) as other:
        assert await other.until(lambda: other.refusals[:1]) == [409]
        await qq.say("not ours", self_id=20000)
        assert await round_trip(rig, qq) == "sent"
    assert rig.texts == ["ping"]
    async with running(tmp_path) as rig, other.dialing(rig.port, headers={"X-Self-ID": None}):
        await rig.status(connected=False, detail="account 10000, not 20000")
        assert (await rig.send("hi")).status == "retry"
    assert other.calls == []
    assert "set `account = 20000` in [plugins.onebot]" in caplog.text
    async with running(tmp_path, account=20000) as rig, other.dialing(rig.port):
        assert await round_trip(rig, other) == "sent"


async def test_a_new_connection_takes_over_from_a_stale_one(tmp_path):
    async with running(tmp_path) as rig, await mute_client(rig.port), FakeOneBot().dialing(rig.port) as qq:
        assert await round_trip(rig, qq) == "sent"


async def test_a_half_open_connection_is_dropped_and_a_quiet_one_is_kept(tmp_path):
    async with connected(tmp_path, ping_seconds=0.25) as (rig, qq):
        async with await mute_client(rig.port) as mute:
            await read_until_closed(mute)
        assert await round_trip(rig, qq) == "sent"
    assert qq.connections == 1


async def test_a_connection_that_we_hold_up_is_not_taken_for_dead(tmp_path, monkeypatch):
    monkeypatch.setattr(link, "MAX_HELD", 1)
    async with connected(tmp_path, ping_seconds=0.25) as (rig, qq):
        rig.storing = trio.Event()
        for n in range(5):
            await qq.say(str(n))
        for _ in range(2):  # twice the time that it takes to drop a dead one
            async with await mute_client(rig.port) as mute:
                await read_until_closed(mute)
        rig.storing.set()
        await rig.received(5)
    assert (rig.texts, qq.connections) == (list("01234"), 1)


async def test_an_oversized_frame_ends_only_its_connection(tmp_path, caplog):
    async with connected(tmp_path, max_frame_bytes=2000) as (rig, qq):
        await qq.say("x" * 2000)
        await qq.until(lambda: qq.connections == 2)
        assert await round_trip(rig, qq) == "sent"
    assert "max_frame_bytes" in caplog.text


@pytest.mark.parametrize(
    "opening", [b"", b"GET / HTTP/1.1\r\n", b"GET / HTTP/1.1\r\nHost: bot\r\n\r\n", b"\x16\x03\xff"]
)
async def test_what_is_no_handshake_is_closed(tmp_path, opening):
    async with running(tmp_path, timeout_seconds=0.3) as rig:
        async with await trio.open_tcp_stream("127.0.0.1", rig.port) as stream:
            await stream.send_all(opening)
            assert b" 101 " not in await read_until_closed(stream)
        async with FakeOneBot().dialing(rig.port) as qq:
            assert await round_trip(rig, qq) == "sent"


async def test_connections_are_bounded_and_idle_sockets_lock_nobody_out(tmp_path):
    async with running(tmp_path, max_connections=2) as rig, AsyncExitStack() as stack:
        idle = [await stack.enter_async_context(await trio.open_tcp_stream("127.0.0.1", rig.port)) for _ in range(6)]
        qq = await stack.enter_async_context(FakeOneBot().dialing(rig.port, roles=("API", "Event")))
        assert await round_trip(rig, qq) == "sent"
        assert await read_until_closed(idle[0]) == b""
        third = await stack.enter_async_context(FakeOneBot().dialing(rig.port))
        assert await third.until(lambda: third.refusals[:1]) == [503]


async def test_forward_waits_for_its_server_and_reconnects(tmp_path):
    qq, port = FakeOneBot(), free_port()
    async with running(tmp_path, url=f"ws://127.0.0.1:{port}") as rig:
        for _ in range(2):
            await rig.status(connected=False, detail="Check that the OneBot server runs")
            assert (await rig.send("hi")).status == "retry"
            async with qq.serving(port):
                assert await round_trip(rig, qq) == "sent"


async def test_forward_works_over_tls(tmp_path, monkeypatch):
    authority, tls, qq = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), FakeOneBot()
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    async with qq.serving(tls=tls) as url, running(tmp_path, url=url) as rig:
        assert await round_trip(rig, qq) == "sent"


async def test_forward_says_when_its_token_is_refused(tmp_path, caplog):
    async with FakeOneBot(token="other").serving() as url, running(tmp_path, url=url):
        await eventually(lambda: "refused our token" in caplog.text)


async def test_forward_understands_napcats_refusal_after_the_handshake(tmp_path, nursery, caplog):
    async def refuse(request):
        ws = await request.accept()
        await ws.send_message(json.dumps({"status": "failed", "retcode": 1403, "data": None, "echo": None}))

    server = await nursery.start(serve_websocket, refuse, "127.0.0.1", 0, None)
    async with running(tmp_path, url=f"ws://127.0.0.1:{server.port}") as rig:
        await eventually(lambda: "refused our token" in caplog.text)
    assert not any(status.connected for status in rig.statuses)
