"""The WebSocket client over TLS, and through proxies."""

import base64
import os
import ssl
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import pytest
import trio
import trustme
from ports import free_port
from trio_websocket import ConnectionClosed, wrap_server_stream

from hubbub.plugins.adapters.common.reconnect import ending_of
from hubbub.plugins.adapters.common.websocket import open_socket


async def echo(stream):
    async with stream, trio.open_nursery() as nursery:
        request = await wrap_server_stream(nursery, stream)
        socket = await request.accept()
        with suppress(ConnectionClosed):
            await socket.send_message(f"{request.path} {await socket.get_message()}")
            await socket.get_message()


async def pour(source, sink, scope):
    with suppress(trio.BrokenResourceError):
        async for data in source:
            await sink.send_all(data)
    scope.cancel()


@pytest.fixture
async def net(nursery, monkeypatch, tmp_path):
    """Its proxy leads only to its own host."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))

    async def secured(handler, stream):
        stream = trio.SSLStream(stream, context, server_side=True, https_compatible=True)
        with suppress(trio.BrokenResourceError):
            await stream.do_handshake()
            await handler(stream)

    async def proxy(stream):
        net.asked.append((await stream.receive_some()).decode())
        await stream.send_all(net.answer)
        if b" 200 " in net.answer:
            async with await trio.open_tcp_stream("127.0.0.1", net.port) as host, trio.open_nursery() as both:
                both.start_soon(pour, stream, host, both.cancel_scope)
                both.start_soon(pour, host, stream, both.cancel_scope)

    async def listen(handler):
        [listener] = await nursery.start(partial(trio.serve_tcp, handler, 0, host="127.0.0.1"))
        return listener.socket.getsockname()[1]

    net = SimpleNamespace(port=await listen(partial(secured, echo)), asked=[], answer=b"HTTP/1.1 200 OK\r\n\r\n")
    net.url = f"wss://127.0.0.1:{net.port}/link/?ticket=hush"
    net.proxy, net.secure_proxy = [f"127.0.0.1:{await listen(each)}" for each in (proxy, partial(secured, proxy))]
    return net


async def talk(url):
    async with open_socket(url, 30) as socket:
        await socket.send(1)
        assert await socket.receive() == "/link/?ticket=hush 1"


@pytest.mark.parametrize(
    ("variables", "tunnels"),
    [
        ({}, 0),
        ({"HTTPS_PROXY": "http://{proxy}"}, 1),
        ({"HTTPS_PROXY": "https://{secure_proxy}"}, 1),
        ({"https_proxy": "{proxy}", "all_proxy": "socks5://{proxy}"}, 1),
        ({"ALL_PROXY": "http://{proxy}/"}, 1),
        ({"HTTP_PROXY": "http://{proxy}"}, 0),
        ({"HTTPS_PROXY": "http://{proxy}", "NO_PROXY": "localhost, 127.0.0.1"}, 0),
    ],
)
async def test_it_speaks_tls_by_the_way_that_the_environment_names(net, monkeypatch, variables, tunnels):
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(**vars(net)))
    await talk(net.url)
    assert [head.splitlines()[0] for head in net.asked] == [f"CONNECT 127.0.0.1:{net.port} HTTP/1.1"] * tunnels


@pytest.mark.parametrize("proxied", [False, True])
async def test_a_certificate_that_is_not_trusted_is_refused(net, monkeypatch, tmp_path, proxied):
    trustme.CA().cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("HTTPS_PROXY", net.proxy * proxied)
    assert "certificate verify failed" in str(await ending_of(talk(net.url)))


async def test_a_certificate_for_another_name_is_refused(net, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", net.proxy)
    assert "mismatch" in str(await ending_of(talk("wss://localhost")))
    assert net.asked[0].startswith("CONNECT localhost:443 ")


@pytest.mark.parametrize(
    ("answer", "words"), [(b"HTTP/1.1 407 Who?\r\n\r\n", "HTTP 407"), (b"\x05\xff", "as an HTTP proxy")]
)
async def test_a_proxys_refusal_is_named_and_its_password_is_not(net, monkeypatch, answer, words):
    net.answer = answer
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:hush%40@{net.proxy}")
    detail = str(await ending_of(talk(net.url)))
    assert [each for each in (words, net.proxy, "hush") if each in detail] == [words, net.proxy]
    assert f"Proxy-Authorization: Basic {base64.b64encode(b'me:hush@').decode()}\r\n" in net.asked[0]


@pytest.mark.parametrize(("scheme", "words"), [("http", "through the proxy"), ("socks5", "SOCKS")])
async def test_a_proxy_that_is_of_no_use_is_not_gone_around(net, monkeypatch, scheme, words):
    monkeypatch.setenv("HTTPS_PROXY", f"{scheme}://127.0.0.1:{free_port()}")
    assert words in str(await ending_of(talk(net.url)))


@pytest.mark.parametrize("url", ["", "https://127.0.0.1", "wss://", "wss://127.0.0.1:99999", "wss://127.0.0.1:x"])
async def test_an_address_that_is_none_is_named(url):
    assert "no usable" in str(await ending_of(talk(url)))
