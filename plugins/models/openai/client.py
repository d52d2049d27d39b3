"""The SDK's client, set up for raw requests over connections that stay open."""

import ssl
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from functools import partial

import httpx2
import openai
import trio

from hubbub.kernel import Instance
from hubbub.plugins.models.openai.endpoint import Endpoint
from hubbub.plugins.models.openai.failures import Refusal
from hubbub.schemas import InputError

MAX_IDLE_CONNECTIONS = 256
IDLE_SECONDS = 60
MAX_ERROR_BYTES = 64 * 1024


class Client(openai.AsyncOpenAI):
    """Sends the endpoint's headers and no others: the SDK's own would take in the process's OPENAI_* variables."""

    def __init__(self, endpoint: Endpoint, instance: Instance) -> None:
        self._headers: dict[str, str | openai.Omit] = {
            "content-type": "application/json",
            "user-agent": f"hubbub OpenAI/Python {openai.__version__}",
            "authorization": openai.omit,
            **endpoint.headers,
        }
        super().__init__(
            api_key="unused",
            base_url=endpoint.label,
            max_retries=0,
            timeout=None,
            http_client=httpx2.AsyncClient(
                transport=_Pool(_connector(endpoint, instance)), event_hooks={"response": [_refuse]}, trust_env=False
            ),
        )

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        return self._headers

    def _validate_headers(self, *_: object, **__: object) -> None:
        """The SDK insists on a key, which a local server does not have."""


async def read_some(response: httpx2.Response, limit: int) -> bytes:
    body = bytearray()
    async with aclosing(response.aiter_bytes()) as pieces:
        async for piece in pieces:
            body += piece
            if len(body) >= limit:
                break
    return bytes(body[:limit])


async def _refuse(response: httpx2.Response) -> None:
    """Runs before the SDK sees an error, whose body it would read without a limit."""
    if not response.is_success:
        try:
            body = await read_some(response, MAX_ERROR_BYTES)
        except httpx2.RequestError:
            body = b""
        raise Refusal.from_response(response.status_code, response.headers, body)


def _connector(endpoint: Endpoint, instance: Instance) -> Callable[[], httpx2.AsyncHTTPTransport]:
    secure_proxy = endpoint.proxy.startswith("https:")
    if endpoint.url.scheme == "http" and not secure_proxy:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # never used, so it loads no certificates
    elif authorities := instance.env.get("SSL_CERT_FILE"):
        try:
            tls = ssl.create_default_context(cafile=instance.folder / authorities)
        except OSError as error:
            raise InputError(f"SSL_CERT_FILE: cannot load {authorities}: {error.strerror}.") from None
    else:
        tls = httpx2.create_ssl_context()
    proxy = httpx2.Proxy(endpoint.proxy, ssl_context=tls if secure_proxy else None) if endpoint.proxy else None
    limits = httpx2.Limits(max_connections=1, keepalive_expiry=IDLE_SECONDS)
    connect = partial(httpx2.AsyncHTTPTransport, verify=tls, proxy=proxy, limits=limits)
    try:
        connect()
    except ImportError:
        raise InputError(
            f"A SOCKS proxy needs a package: run `pip install socksio`, or change {endpoint.setting('proxy')}."
        ) from None
    return connect


class _Pool(httpx2.AsyncBaseTransport):
    """A stack of one-connection transports. httpcore's own pool polls every idle socket twice for each request."""

    def __init__(self, connect: Callable[[], httpx2.AsyncHTTPTransport]) -> None:
        self._connect = connect
        self._idle: deque[tuple[float, httpx2.AsyncHTTPTransport]] = deque()
        self._closed = False

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        transport = self._idle.pop()[1] if self._idle else self._connect()
        response = await transport.handle_async_request(request)  # a failure closes its connection
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Body(response.stream, self, transport)
        return response

    async def release(self, transport: httpx2.AsyncHTTPTransport) -> None:
        self._idle.append((trio.current_time(), transport))
        await self._trim()

    async def aclose(self) -> None:
        self._closed = True
        await self._trim()

    async def _trim(self) -> None:
        most, stale = 0 if self._closed else MAX_IDLE_CONNECTIONS, trio.current_time() - IDLE_SECONDS
        while self._idle and (len(self._idle) > most or self._idle[0][0] < stale):
            await self._idle.popleft()[1].aclose()


class _Body(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, pool: _Pool, transport: httpx2.AsyncHTTPTransport) -> None:
        self._stream, self._pool, self._transport = stream, pool, transport

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._stream.__aiter__()

    async def aclose(self) -> None:
        await self._stream.aclose()
        await self._pool.release(self._transport)
