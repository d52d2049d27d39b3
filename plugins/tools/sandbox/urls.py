"""URLs as targets. A glob is matched part by part, so nothing in a path or a login can pass for a host."""

import ipaddress
import posixpath
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from urllib.parse import unquote

from pydantic_core import Url

from hubbub.plugins.tools.sandbox.patterns import Fit, Target, literal, regex_in, searcher, translated

_PORTS = {"http": "80", "https": "443"}
_SCHEME = re.compile(r"[A-Za-z][\w+.-]*+://")
_AMBIGUOUS = re.compile(r"[^/]*+//(?:/|[^/?#]*?[\\\s])")  # parsers disagree on where such a host ends
_GLOB = re.compile(r"(?:([^/]*)://)?(?:[^/@]*@)?(\[[^\]]*\]|[^/:?]*)(?::([^/?]*))?([^?#]*)(?:\?([^#]*))?.*", re.DOTALL)


@dataclass(frozen=True)
class Address:
    scheme: str
    host: str
    port: str
    path: str
    query: str
    aside: bool = False

    def fit(self, pattern: str) -> Fit:
        if not (regex := regex_in(pattern)):
            return _glob(pattern).fit(self)
        port = "" if self.port in ("", _PORTS.get(self.scheme)) else f":{self.port}"
        rest = self.path + (self.query and f"?{self.query}")
        if searcher(regex)(f"{self.scheme}://{self.host}{port}{rest}"):
            return Fit.YES
        return Fit.MAYBE if searcher(f"(?i){regex}")(f"{self.scheme}://{self.host}{rest}") else Fit.NO


@dataclass(frozen=True)
class Unreadable:
    aside: bool = False

    def fit(self, pattern: str) -> Fit:
        return Fit.MAYBE


def addresses(text: str) -> list[Target]:
    """A URL as a browser reads it, and as a lenient server may."""
    text = text.strip()
    text = text if _SCHEME.match(text) else f"https://{text}"
    try:
        url = Url(text)
    except ValueError:
        return [Unreadable()]
    if not url.host or _AMBIGUOUS.match(text):
        return [Unreadable()]
    path, query = unquote(url.path or "/"), unquote(url.query or "")
    address = Address(url.scheme, _host(url.host), str(url.port or ""), path, query)
    lenient = posixpath.normpath("/" + re.sub(r";[^/]*", "", path.replace("\\", "/")).lstrip("/"))
    return [address, replace(address, path=lenient.rstrip("/") + "/" if path.endswith("/") else lenient)]


def _host(host: str) -> str:
    if host.startswith("[") and (mapped := ipaddress.IPv6Address(host[1:-1]).ipv4_mapped):
        return str(mapped)
    return host.lower().rstrip(".")


@dataclass(frozen=True)
class _Glob:
    scheme: str
    host: str
    port: str
    path: str
    query: str | None

    def fit(self, address: Address) -> Fit:
        any_host = not self.host.strip("*")
        scheme = searcher(translated(self.scheme))(address.scheme)
        port = searcher(translated(self.port))(address.port)
        usual = not self.port and (any_host or address.port in ("", _PORTS.get(address.scheme)))
        path = searcher(translated(self.path, "[^/]", tail="/**"))(address.path)
        query = self.query is None or searcher(translated(self.query))(address.query)
        if scheme and (port or usual) and path and query and searcher(_labels(self.host))(address.host):
            return Fit.YES
        # The same site, on another port or scheme, or by another spelling of its path.
        site = (scheme or not any_host) and (port or not self.port) and searcher(translated(self.host))(address.host)
        loose = searcher("(?i)" + translated(self.path, tail="/**"))
        return Fit.MAYBE if site and query and (loose(address.path) or loose(address.path.rstrip("/"))) else Fit.NO


@lru_cache(maxsize=1024)
def _glob(pattern: str) -> _Glob:
    found = _GLOB.fullmatch(pattern)
    assert found, "each of its parts may be empty"
    scheme, host, port, path, query = found.groups()
    path = "/**" * (host == "**" and bool(path)) + unquote(path or "/")
    path += "**" * (path.endswith("/") and query is None)
    return _Glob((scheme or "*").lower(), _glob_host(host), port or "", path, query and unquote(query))


def _glob_host(host: str) -> str:
    """As a URL's host is spelt: in lower case, with IDNA, and with an IP address in its usual form."""
    try:
        if "*" not in host:
            return _host(Url(f"http://{host}").host or "")
        return ".".join(label if label.isascii() else _glob_host(label.strip("*")) for label in _host(host).split("."))
    except ValueError:
        return host.lower()


@lru_cache(maxsize=1024)
def _labels(host: str) -> str:
    """A star at an end stands for whole labels, so `*a.org*` is neither `nota.org` nor `a.org.evil.net`."""
    if not (core := host.strip("*")):
        return ".*"
    start = "" if not host.startswith("*") else ".+" if core.startswith(".") else r"(?:.+\.)?"
    end = "[^.]+" if core.endswith(".") else ""
    return rf"\A{start}{'[^.]*'.join(map(literal, core.split('*')))}{end}\z"
