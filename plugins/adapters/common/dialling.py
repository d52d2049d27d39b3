"""A stream to a host, through the same proxy and with the same trust as the HTTP client's calls."""

import base64
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.request import getproxies, proxy_bypass

import httpx2
import trio

from hubbub.plugins.adapters.common.reconnect import Disconnected

MAX_ANSWER_BYTES = 2**16  # of a proxy

_SECURE = "https", "wss"


@asynccontextmanager
async def dial(url: httpx2.URL, deadline: float) -> AsyncIterator[trio.abc.Stream]:
    """Raises `Disconnected`. Leaving cuts the connection."""
    proxy, stream = _proxy_for(url), None
    try:
        try:
            with trio.fail_at(deadline):
                first = proxy.url if proxy else url
                stream = await _secured(await trio.open_tcp_stream(first.host, _port(first)), first)
                if proxy:
                    await _tunnel(stream, url, proxy)
                    stream = await _secured(stream, url)
        except (OSError, trio.BrokenResourceError, trio.TooSlowError) as error:
            way = f" through the proxy {proxy.url.netloc.decode()}" if proxy else ""
            cause = str(error.__cause__ or error) or "no answer in time"
            raise Disconnected(f"cannot reach {url.host}{way}: {cause}. Check the network and HTTPS_PROXY") from None
        yield stream
    finally:
        if stream:
            await trio.aclose_forcefully(stream)


def _proxy_for(url: httpx2.URL) -> httpx2.Proxy | None:
    proxies = getproxies()
    given = proxies.get("https" if url.scheme in _SECURE else "http") or proxies.get("all")
    if not given or proxy_bypass(f"{url.host}:{_port(url)}"):
        return None
    if given.startswith("socks"):
        raise Disconnected("a WebSocket cannot pass a SOCKS proxy. Set HTTPS_PROXY to an http:// or https:// one")
    return httpx2.Proxy(given if "://" in given else f"http://{given}")


def _port(url: httpx2.URL) -> int:
    return url.port or (443 if url.scheme in _SECURE else 80)


async def _secured(stream: trio.abc.Stream, url: httpx2.URL) -> trio.abc.Stream:
    """With TLS, if the scheme wants it."""
    if url.scheme not in _SECURE:
        return stream
    secured = trio.SSLStream(stream, httpx2.create_ssl_context(), server_hostname=url.host, https_compatible=True)
    try:
        await secured.do_handshake()
    except BaseException:
        await trio.aclose_forcefully(stream)
        raise
    return secured


async def _tunnel(stream: trio.abc.Stream, url: httpx2.URL, proxy: httpx2.Proxy) -> None:
    """The client speaks first in the tunnel, so nothing of the host's can follow the proxy's answer."""
    target = b"%b:%d" % (url.copy_with(port=None).netloc, _port(url))
    lines = [b"CONNECT %b HTTP/1.1" % target, b"Host: " + target]
    if proxy.raw_auth:
        lines.append(b"Proxy-Authorization: Basic " + base64.b64encode(b":".join(proxy.raw_auth)))
    await stream.send_all(b"\r\n".join([*lines, b"", b""]))
    answer = b""
    while b"\r\n\r\n" not in answer and len(answer) < MAX_ANSWER_BYTES and (more := await stream.receive_some()):
        answer += more
    if not (status := re.match(rb"HTTP/1\.[01] ([0-9]{3})", answer)):
        raise OSError("it does not answer as an HTTP proxy")
    if not status[1].startswith(b"2"):
        raise OSError(f"it answered HTTP {status[1].decode()}")
