"""Which URLs and addresses may be fetched. No I/O happens here."""

import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import TYPE_CHECKING, Self

from hubbub.schemas import ToolError

if TYPE_CHECKING:
    import httpx2

Address = IPv4Address | IPv6Address

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# What `is_global` passes in some Pythons, and Azure's host agent, which has a public address.
_NOT_PUBLIC = [*map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32", "2001::/23", "3fff::/20"))]
_HOST = re.compile(r"[\w-]+(\.[\w-]+)*", re.ASCII)
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+([/?#]|$))", re.IGNORECASE)
_NEEDLESS_ESCAPE = re.compile(r"%(2[DE]|3\d|[46][1-9A-F]|[57][\dA]|5F|7E)", re.IGNORECASE)


@dataclass(frozen=True)
class Allowance:
    """The hosts and networks that may be reached though they are not public."""

    hosts: frozenset[str] = frozenset()
    networks: tuple[IPv4Network | IPv6Network, ...] = ()

    @classmethod
    def of(cls, entries: Iterable[str]) -> Self:
        hosts, networks = set(), []
        for entry in entries:
            try:
                networks.append(ip_network(entry, strict=False))
            except ValueError:
                if not _HOST.fullmatch(entry.rstrip(".")):
                    raise ValueError(f"{entry!r} is no host or network, such as wiki.lan or 10.0.0.0/8") from None
                hosts.add(entry.rstrip(".").lower())
        return cls(frozenset(hosts), tuple(networks))

    def permits(self, host: str, address: Address) -> bool:
        plain = _unwrapped(address)
        return is_public(address) or host in self.hosts or any(plain in network for network in self.networks)


def is_public(address: Address) -> bool:
    address = _unwrapped(address)
    if isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in each for each in _NOT_PUBLIC)


def _unwrapped(address: Address) -> Address:
    """The IPv4 address that an IPv6 one stands for, if it does."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[12:])
    return address.ipv4_mapped or address.sixtofour or address


def literal(host: str) -> Address | None:
    """The address that a host spells out, as `2130706433` and `0x7f.1` do too."""
    with suppress(ValueError):
        return ip_address(host)
    with suppress(OSError):
        return IPv4Address(socket.inet_aton(host))
    return None


def canonical(written: str) -> "httpx2.URL":
    """One spelling for each URL: the one that rules match, and that is fetched. Raises `ToolError`."""
    import httpx2

    text = written.strip()
    text = text if _SCHEME.match(text) else f"https://{text.removeprefix('//')}"
    try:
        url = httpx2.URL(_NEEDLESS_ESCAPE.sub(lambda match: chr(int(match[1], 16)), text))
        host = url.raw_host.decode("ascii").rstrip(".").lower()
        if url.scheme not in ("http", "https"):
            raise ToolError("Only http and https URLs can be fetched.")
        if url.userinfo:
            raise ToolError("A URL with a user name or a password cannot be fetched.")
        address = literal(host)
        if "%" in host or not (address or _HOST.fullmatch(host)) or not (url.port is None or 0 < url.port < 2**16):
            raise ValueError("its host or port is wrong")
        return url.copy_with(host=str(address or host), raw_path=url.raw_path, fragment=None)
    except (httpx2.InvalidURL, ValueError) as error:
        raise ToolError(f"That is not a valid URL: {error}") from None
