import logging
from types import SimpleNamespace

import httpx2
import pytest
import trio
from ports import free_port
from starlette.responses import PlainTextResponse

from hubbub.plugins.common import serving as module
from hubbub.plugins.common.serving import serving
from hubbub.schemas import HubbubError

INSTANCE = SimpleNamespace(name="site", log=logging.getLogger("site"))
HELLO = PlainTextResponse("hello")


@pytest.fixture
def port():
    return free_port()


async def page(port):
    async with httpx2.AsyncClient(trust_env=False) as client:
        return (await client.get(f"http://127.0.0.1:{port}/")).text


async def test_a_port_that_is_taken_is_named_and_is_free_again_after_a_stop(port):
    async with serving(HELLO, str(port), INSTANCE):
        assert await page(port) == "hello"
        with pytest.raises(HubbubError, match=f"plugins.site.listen: cannot listen on 127.0.0.1:{port}"):
            await serving(HELLO, str(port), INSTANCE).__aenter__()
    async with serving(HELLO, str(port), INSTANCE):
        assert await page(port) == "hello"


@pytest.mark.parametrize("junk", [b"\xff\xfe\r\n\r\n", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\xff" * 64])
async def test_a_broken_request_costs_only_its_own_connection(port, junk):
    async with serving(HELLO, str(port), INSTANCE), await trio.open_tcp_stream("127.0.0.1", port) as stream:
        await stream.send_all(junk)
        await stream.receive_some()
        assert await page(port) == "hello"


async def test_a_client_that_never_reads_does_not_hold_up_a_stop(port):
    with trio.move_on_after(10) as scope:
        async with serving(PlainTextResponse(b"x" * 2**25), str(port), INSTANCE):
            stream = await trio.open_tcp_stream("127.0.0.1", port)
            await stream.send_all(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
            await stream.receive_some(1)
    await stream.aclose()
    assert not scope.cancel_called


async def test_a_connection_beyond_the_limit_is_closed(port, monkeypatch):
    monkeypatch.setattr(module, "MAX_CONNECTIONS", 1)
    async with serving(HELLO, str(port), INSTANCE), await trio.open_tcp_stream("127.0.0.1", port) as first:
        await first.send_all(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
        await first.receive_some()
        async with await trio.open_tcp_stream("127.0.0.1", port) as second:
            assert await second.receive_some() == b""
