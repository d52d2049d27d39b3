"""Downloading a media address: from QQ's hosts alone, and never from a private network unless the operator named it."""

import socket
import ssl
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from ipaddress import IPv6Address, ip_address, ip_network

import httpx2
import trio

from hubbub.plugins.adapters.common.web import download
from hubbub.schemas import AttachmentError

QQ_DOMAINS = ("qq.com", "qq.com.cn", "qpic.cn", "gtimg.cn")
TIMEOUT_SECONDS = 20

_PORTS = {"http": 80, "https": 443}
_GLOBAL_UNICAST = ip_network("2000::/3")
_ELSEWHERE = "its address is not one of QQ's on the public internet. The operator can list it in `media_hosts`"


async def download_media(address: str, max_bytes: int, trusted: Sequence[str], *, by_number: bool = False) -> bytes:
    """With `by_number` the host may be any public IP address, as QQ's file servers are."""
    try:
        url = httpx2.URL(address)
        host = url.host.rstrip(".")
    except (httpx2.InvalidURL, ValueError):
        raise AttachmentError("its address is broken") from None
    if url.scheme not in _PORTS or url.userinfo:
        raise AttachmentError("its address is not a web address")
    if _is_under(host, trusted) or f"{host}:{url.port or _PORTS[url.scheme]}" in trusted:
        transport = httpx2.AsyncHTTPTransport(verify=_tls())
    elif _is_under(host, QQ_DOMAINS) or (by_number and is_public(host)):
        transport = _Pinned(verify=_tls())
    else:
        raise AttachmentError(_ELSEWHERE)
    async with httpx2.AsyncClient(transport=transport, timeout=TIMEOUT_SECONDS, trust_env=False) as client:
        return await download(client, address, max_bytes)


def is_public(host: str) -> bool:
    with suppress(ValueError):
        address = ip_address(host)
        if isinstance(address, IPv6Address) and (address not in _GLOBAL_UNICAST or address.sixtofour):
            return False
        return address.is_global and not address.is_multicast
    return False


async def look_up(host: str) -> list[str]:
    """IPv4 first, since many machines have no route to the others."""
    found = await trio.socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return sorted((str(place[0]) for *_, place in found), key=lambda address: ":" in address)


class _Pinned(httpx2.AsyncHTTPTransport):
    """It connects to the address that it checked. Some names under qq.com stand for loopback."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        host = request.url.raw_host.decode()
        try:
            addresses = await look_up(host)
        except (OSError, UnicodeError):
            raise AttachmentError("its host was not found") from None
        if not addresses or not all(map(is_public, addresses)):
            raise AttachmentError(_ELSEWHERE)
        request.url, request.extensions["sni_hostname"] = request.url.copy_with(host=addresses[0]), host
        return await super().handle_async_request(request)


def _is_under(host: str, domains: Sequence[str]) -> bool:
    return any(host == domain or (host.endswith(f".{domain}") and not domain[-1].isdigit()) for domain in domains)


@cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
