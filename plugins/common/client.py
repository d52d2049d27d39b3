"""One HTTP request: to an address that was checked, and within bounds."""

import socket
import ssl
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from ipaddress import ip_address
from typing import Generic, TypeVar

import httpx2
import trio

from hubbub.plugins.common.addresses import Address, Allowance, literal
from hubbub.plugins.common.reach import Reach
from hubbub.schemas import ToolError

R = TypeVar("R", bound=Reach)

_CONNECT_SECONDS = 5
_ACCEPT = "text/html,application/xhtml+xml,text/markdown,text/plain;q=0.9,*/*;q=0.5"


@dataclass(frozen=True)
class Answer:
    status: int
    headers: httpx2.Headers
    body: bytes = b""
    cut: bool = False

    @property
    def location(self) -> str | None:
        return self.headers.get("location") if self.status in (301, 302, 303, 307, 308) else None


async def look_up(host: str) -> Sequence[Address]:
    found = await trio.socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(ip_address(place[0]) for *_, place in found))


@dataclass
class Client(Generic[R]):
    config: R
    max_bytes: int
    resolve: Callable[[str], Awaitable[Sequence[Address]]] = look_up
    connector: Callable[..., httpx2.AsyncBaseTransport] = httpx2.AsyncHTTPTransport

    async def get(self, url: httpx2.URL) -> Answer:
        """Redirects are the caller's to follow. Raises `ToolError`."""
        return await self._reach(_reading(url))

    async def post(self, url: httpx2.URL, body: bytes, headers: Mapping[str, str]) -> Answer:
        return await self._reach(httpx2.Request("POST", url, headers=headers, content=body))

    async def _reach(self, asked: httpx2.Request) -> Answer:
        url = asked.url
        host = url.raw_host.decode()
        with _explained(host):
            addresses = await self._checked(host)
            if self.config.proxy:  # it is given the name, as its tunnel would check the certificate against an address
                return await self._send(asked, url, self.config.proxy.get_secret_value())
            *others, last = [url.copy_with(host=str(address)) for address in addresses]
            for pinned in others:
                try:
                    return await self._send(asked, pinned, connect_seconds=_CONNECT_SECONDS)
                except (httpx2.ConnectError, httpx2.ConnectTimeout):
                    continue
            return await self._send(asked, last)

    async def get_trusted(self, url: httpx2.URL, name: str) -> Answer:
        """From a server that the operator named, wherever it is."""
        with _explained(name):
            return await self._send(_reading(url), url)

    async def _checked(self, host: str) -> Sequence[Address]:
        addresses = [address] if (address := literal(host)) else await self.resolve(host)
        if not addresses:
            raise socket.gaierror
        allowance = Allowance.of(self.config.allow_private)
        if not all(allowance.permits(host, address) for address in addresses):
            raise ToolError(f"{host} is not on the public internet. The operator can list it in `allow_private`.")
        return addresses

    async def _send(
        self, asked: httpx2.Request, to: httpx2.URL, proxy: str | None = None, connect_seconds: float | None = None
    ) -> Answer:
        url, headers = asked.url, asked.headers.copy()
        headers.update({"User-Agent": self.config.user_agent, "Accept-Encoding": "gzip, deflate"})
        extensions = {"sni_hostname": url.raw_host.decode(), "timeout": {"connect": connect_seconds}}
        request = httpx2.Request(
            asked.method, to, headers=headers, content=asked.content, extensions={} if proxy else extensions
        )
        if url.userinfo:
            request = next(httpx2.BasicAuth(url.username, url.password).auth_flow(request))
        # A bare transport keeps no cookies, follows nothing, and takes no proxy from the environment.
        async with self.connector(verify=self._tls, proxy=proxy) as transport:
            response = await transport.handle_async_request(request)
            try:
                return await self._read(response)
            finally:
                await response.aclose()

    async def _read(self, response: httpx2.Response) -> Answer:
        if (bare := Answer(response.status_code, response.headers)).location:
            return bare
        codings = response.headers.get("content-encoding", "").lower()
        if "," in codings or codings in ("br", "zstd", "compress"):
            raise ToolError(f"The server packed its answer as `{codings[:50]}`, which was not asked for.")
        body, limit = bytearray(), self.max_bytes
        async for chunk in response.aiter_bytes():  # unpacked, at most 1 MiB at a time
            body += chunk
            if len(body) > limit:
                break
        return Answer(bare.status, bare.headers, bytes(body[:limit]), cut=len(body) > limit)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return httpx2.create_ssl_context()


def _reading(url: httpx2.URL) -> httpx2.Request:
    return httpx2.Request("GET", url, headers={"Accept": _ACCEPT, "Accept-Language": "*"})


@contextmanager
def _explained(host: str) -> Iterator[None]:
    """A server's failure is this call's alone: any other exception would count against the tool for everyone."""
    try:
        yield
    except socket.gaierror:
        raise ToolError(f"The host {host} was not found.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
        raise ToolError(f"Could not get an answer from {host}: {_cause(error)[:200]}") from None


def _cause(error: BaseException) -> str:
    """A bad certificate arrives within several errors that have no text."""
    inner = error.__cause__ or error.__context__
    return str(error) or (_cause(inner) if inner else type(error).__name__)
