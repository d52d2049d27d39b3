"""The address guard, with a fake resolver and a fake connector. Nothing here opens a socket."""

from ipaddress import ip_address

import httpx2
import pytest

from hubbub.plugins.common.addresses import Allowance, canonical, is_public
from hubbub.plugins.common.client import Client
from hubbub.plugins.tools.web.fetch import Fetcher
from hubbub.plugins.tools.web.settings import Config
from hubbub.schemas import ToolError

PUBLIC, ALSO_PUBLIC = "93.184.215.14", "2606:2800:21f::1"


class Internet:
    def __init__(self, names=None, pages=None, **settings):
        self.names, self.pages, self.requests, self.proxies = names or {}, pages or {}, [], []
        self.fetcher = Fetcher(Client(config := Config(**settings), config.max_bytes, self.resolve, self.connector))

    async def resolve(self, host):
        answer = self.names.get(host, [])
        return [ip_address(address) for address in (answer() if callable(answer) else answer)]

    def connector(self, verify, proxy):
        self.proxies.append(proxy)
        return httpx2.MockTransport(self.answer)

    def answer(self, request):
        self.requests.append(request)
        if isinstance(page := self.pages.get(request.url.host), Exception):
            raise page
        return page or httpx2.Response(200, text="hello")

    async def fetch(self, url):
        async def follow(_, location):
            return location

        return await self.fetcher.piece("turn", url, 0, follow)

    @property
    def reached(self):
        return [request.url.host for request in self.requests]


NOT_PUBLIC = """
127.0.0.1 127.1 2130706433 0x7f000001 0177.0.0.1 0x7f.1 127.0.0.1. %31%32%37.0.0.1 127。0。0。1 0 0.0.0.0
10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.2 100.64.0.1 198.18.0.1 192.0.0.8 224.0.0.1 240.0.0.1 255.255.255.255
[::1] [::] [0:0:0:0:0:0:0:1] [fe80::1] [fd00::1] [fec0::1] [ff0e::1] [::ffff:127.0.0.1] [::ffff:a00:1] [::10.0.0.1]
[64:ff9b::a00:1] [64:ff9b:1::1] [2002:a00:1::] [2001::1] [2001:db8::1] [fe80::1%25lo]
"""


@pytest.mark.parametrize("host", NOT_PUBLIC.split())
async def test_no_spelling_of_an_address_that_is_not_public_is_reached(host):
    internet = Internet()
    with pytest.raises(ToolError, match=r"not on the public internet|not a valid URL"):
        await internet.fetch(f"http://{host}/")
    assert not internet.requests


@pytest.mark.parametrize("address", [PUBLIC, ALSO_PUBLIC, f"::ffff:{PUBLIC}", f"64:ff9b::{PUBLIC}"])
def test_public_addresses_pass(address):
    assert is_public(ip_address(address))


@pytest.mark.parametrize("answer", [["10.0.0.1"], [PUBLIC, "127.0.0.1"], ["::ffff:192.168.0.1"]])
async def test_a_name_is_refused_if_any_of_its_addresses_is(answer):
    internet = Internet({"a.test": answer})
    with pytest.raises(ToolError, match="allow_private"):
        await internet.fetch("a.test")
    assert not internet.requests


async def test_the_address_that_was_checked_is_the_one_connected_to():
    answers = iter([[PUBLIC], ["127.0.0.1"]])
    internet = Internet({"a.test": lambda: next(answers)})
    assert await internet.fetch("https://a.test:8443/x?y") == "hello"
    (request,) = internet.requests
    assert request.url == f"https://{PUBLIC}:8443/x?y"
    assert (request.headers["host"], request.extensions["sni_hostname"]) == ("a.test:8443", "a.test")


async def test_the_next_address_is_tried_when_one_is_down():
    internet = Internet({"a.test": [ALSO_PUBLIC, PUBLIC]}, {ALSO_PUBLIC: httpx2.ConnectError("no route")})
    assert await internet.fetch("a.test") == "hello"
    assert internet.reached == [ALSO_PUBLIC, PUBLIC]


@pytest.mark.parametrize(
    "location",
    ["http://inner.test/", "//10.0.0.1", "http://[::1]/", "http://2130706433", "file:///x", "http://[", "/rebound"],
)
async def test_each_redirect_is_checked_afresh(location):
    answers = iter([[PUBLIC], ["10.0.0.1"]])
    names = {"a.test": lambda: next(answers), "inner.test": ["192.168.0.2"]}
    internet = Internet(names, {PUBLIC: httpx2.Response(302, headers={"location": location})})
    with pytest.raises(ToolError, match=r"public internet|cannot be followed"):
        await internet.fetch("a.test")
    assert internet.reached == [PUBLIC]


async def test_an_allowance_covers_its_own_hosts_and_networks_alone():
    names = {"wiki.lan": ["192.168.0.2"], "other.lan": ["192.168.0.2"]}
    internet = Internet(names, allow_private=["Wiki.lan", "10.1.0.0/16"])
    for url in ("wiki.lan", "10.1.2.3", "[::ffff:10.1.2.3]"):
        assert await internet.fetch(url) == "hello"
    for url in ("other.lan", "192.168.0.2", "10.2.0.1"):
        with pytest.raises(ToolError, match="public internet"):
            await internet.fetch(url)
    with pytest.raises(ValueError, match="no host or network"):
        Allowance.of(["http://wiki.lan/"])


async def test_a_proxy_is_used_only_for_what_passed_the_guard():
    internet = Internet({"a.test": [PUBLIC], "inner.test": ["10.0.0.1"]}, proxy="http://proxy.test:3128")
    await internet.fetch("a.test")
    for url in ("inner.test", "unknown.test"):
        with pytest.raises(ToolError):
            await internet.fetch(url)
    assert (internet.reached, internet.proxies) == (["a.test"], ["http://proxy.test:3128"])


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (" a.test ", "https://a.test/"),
        ("a.test:8080/x", "https://a.test:8080/x"),
        ("HTTP://A.Test.:80/docs/%2e%2E/%61dmin?q=%2F#top", "http://a.test/admin?q=%2F"),
        ("https://例子.test/中 文", "https://xn--fsqu00a.test/%E4%B8%AD%20%E6%96%87"),
    ],
)
def test_rules_see_one_spelling_of_a_url(written, meant):
    assert str(canonical(written)) == meant


@pytest.mark.parametrize(
    "url",
    [
        "",
        "file:///x",
        "data:,x",
        "http://",
        "http://good.test@a.test/",
        "http://a.test:99999",
        "http://a.test/\r\nx",
        "a b",
    ],
)
def test_a_bad_url_is_the_callers_fault(url):
    with pytest.raises(ToolError):
        canonical(url)
