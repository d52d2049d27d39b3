"""`web_fetch` and `web_search`, against a server of the test's own on loopback."""

import gzip
import json
import re
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from urllib.parse import parse_qs, urlsplit

import pytest
import trustme
from bots import tool_results
from tool_use import bot_with, reply, use

from hubbub.contrib.testing import call
from hubbub.plugins.common.client import Client
from hubbub.plugins.tools.web import plugin
from hubbub.plugins.tools.web.fetch import Fetcher
from hubbub.plugins.tools.web.settings import Config
from hubbub.plugins.tools.web.text import decoded
from hubbub.schemas import InputError, ToolError

LOOPBACK = '[plugins.web]\nallow_private = ["127.0.0.1"]\n'
TEXT, HTML = {"Content-Type": "text/plain"}, {"Content-Type": "text/html"}
ARTICLE = """<!doctype html><html><head><title>Green tea</title><script>track("me")</script></head><body>
<nav><ul><li><a href="/">Home</a></li><li><a href="/shop">Shop</a></li></ul></nav>
<article><h1>Brewing</h1>
<p>Green tea turns bitter in boiling water, so let the kettle stand for five minutes before you pour.</p>
<p>Two minutes are enough for the first infusion, and the same leaves give two more. See <a href="pots">our pots</a>
for one that keeps the heat, and warm it first with a little of the water.</p></article>
<footer>Cookie settings</footer></body></html>"""


@contextmanager
def serving(tls=None):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self)
            page = server.pages.get(urlsplit(self.path).path, (404, {}, b""))
            with suppress(OSError):
                page(self) if callable(page) else self.answer(*page)

        def answer(self, status, headers, body):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode() if isinstance(body, str) else body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        server.pages, server.requests, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        server.over = threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.over.set()
            server.shutdown()


@pytest.fixture
def site():
    with serving() as server:
        yield server


async def fetch(url, **settings):
    async def loopback(_):
        return [ip_address("127.0.0.1")]

    async def follow(_, location):
        return location

    config = Config(allow_private=["127.0.0.1"], **settings)
    return await Fetcher(Client(config, config.max_bytes, loopback)).piece("t", url, 0, follow)


async def test_a_page_comes_as_its_readable_text(mock_clock, tmp_path, site):
    site.pages["/tea/green"] = 200, HTML, ARTICLE
    async with bot_with(["web"], tmp_path, LOOPBACK) as bot:
        text = await use(bot, "web_fetch", url=f"{site.url}/tea/green")
        assert "web_search" not in [spec.name for spec in bot.model.requests[0].tools]
    assert text.startswith("Title: Green tea\n")
    assert "let the kettle stand" in text
    assert f"[our pots]({site.url}/tea/pots)" in text
    assert not re.search("track|Shop|Cookie|<p>", text)


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>Just &amp; this</p>", "Just & this"),
        ('<?xml version="1.0" encoding="gbk"?><html><body><p>你好</p></body></html>', "你好"),
        ('<html><body><div id="app"></div><script>go()</script></body></html>', "may need JavaScript"),
    ],
)
async def test_a_page_with_no_article_still_gives_what_it_has(site, html, text):
    site.pages["/"] = 200, HTML, html
    assert text in await fetch(site.url)


async def test_loopback_is_refused_by_default(mock_clock, tmp_path, site):
    async with bot_with(["web"], tmp_path) as bot:
        assert "not on the public internet" in await use(bot, "web_fetch", url=site.url)
        assert "Only http and https" in await use(bot, "web_fetch", url=(tmp_path / "plugins.toml").as_uri())
    assert not site.requests


@pytest.mark.parametrize(
    ("text", "encoding", "header"),
    [
        ("朱镕基", "gbk", "text/html; charset=GB2312"),
        ('<meta charset="x-gbk">你好', "gbk", "text/html"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=big5">繁體', "big5", "text/html"),
        ("没有声明的网页", "gbk", "text/html"),
        ("标错了的网页", "gbk", "text/html; charset=utf-8"),
        ("标错了的网页", "utf-8", "text/html; charset=iso-8859-1"),
        ("“café”", "cp1252", "text/plain; charset=iso-8859-1"),
        ("日本語", "shift_jis", 'text/plain; charset="Shift_JIS"'),
        ("你好", "utf-16", "text/plain; charset=utf-8"),
        ("plain", "ascii", "text/plain; charset=base64"),
    ],
)
def test_a_charset_is_read_as_its_author_meant(text, encoding, header):
    assert decoded(text.encode(encoding), header) == text


async def test_a_long_page_is_fetched_once_and_read_in_pieces(mock_clock, tmp_path, site):
    site.pages["/"] = 200, TEXT, "a" * 100 + "b" * 50
    async with bot_with(["web"], tmp_path, LOOPBACK + "page_characters = 100") as bot:
        bot.model.script(call("web_fetch", url=site.url))
        await use(bot, "web_fetch", url=site.url, start=100)
        first = "a" * 100 + "\n[50 more characters: call again with start=100]"
        assert (tool_results(bot.model.requests[-1]), len(site.requests)) == ([first, "b" * 50], 1)


async def test_a_compressed_body_is_cut_at_the_limit(site):
    site.pages["/"] = 200, TEXT | {"Content-Encoding": "gzip"}, gzip.compress(b"z" * 20_000_000)
    assert await fetch(site.url, max_bytes=10) == "z" * 10 + "\n[Only the first 10 bytes were fetched]"


async def test_a_server_that_drips_is_given_up(site):
    def drip(request):
        request.answer(200, TEXT, "")
        while not site.over.wait(0.05):
            request.wfile.write(b".")

    site.pages["/"] = drip
    with pytest.raises(ToolError, match=r"did not answer within 0\.3 s"):
        await fetch(site.url, timeout_seconds=0.3)


@pytest.mark.parametrize(
    ("page", "told"),
    [
        ((503, HTML, "<h1>Down</h1>"), "503 Service Unavailable"),
        ((302, {"Location": "/"}, ""), "redirects more than 5 times"),
        ((200, {"Content-Type": "application/pdf"}, "%PDF-1.7"), "not text or HTML, but application/pdf"),
        ((200, {}, bytes(range(256))), "binary"),
        ((200, {"Content-Encoding": "gzip"}, "not gzip"), "Could not get an answer"),
        ((200, {"Content-Encoding": "gzip, gzip"}, ""), "not asked for"),
        ((200, {"Content-Length": "100"}, "short"), "Could not get an answer"),
        (lambda request: request.wfile.write(b"SSH-2.0\r\n\r\n"), "Could not get an answer"),
    ],
)
async def test_a_servers_fault_is_an_answer_and_no_failure_of_the_tool(site, page, told):
    site.pages["/"] = page
    with pytest.raises(ToolError, match=told):
        await fetch(site.url)


async def test_the_certificate_is_checked_against_the_name_though_the_address_is_pinned(tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("tea.test").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with serving(tls) as site:
        site.pages["/"] = 200, TEXT, "hello"
        assert await fetch(f"https://tea.test:{site.server_port}") == "hello"
        with pytest.raises(ToolError, match="certificate"):
            await fetch(f"https://coffee.test:{site.server_port}")


async def test_only_the_configured_proxy_is_used(site, monkeypatch):
    with serving() as proxy:
        site.pages["/"], proxy.pages["/"] = (200, TEXT, "direct"), (200, TEXT, "proxied")
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert await fetch(site.url) == "direct"
        assert await fetch(site.url, proxy=proxy.url) == "proxied"


async def test_a_proxy_in_the_environment_is_not_ignored_in_silence(mock_clock, tmp_path, site, caplog):
    (tmp_path / ".env").write_text(f"HTTPS_PROXY={site.url}")
    async with bot_with(["web"], tmp_path):
        assert "HTTPS_PROXY is not used" in caplog.text


def rules(site, default):
    rule = f'{{ action = "web_fetch", pattern = "{site.url}/open/**", permission = "allow" }}'
    return f'[plugins.sandbox]\ndefault = "{default}"\nrules = [{rule}]\n'


async def test_each_redirect_passes_the_sandbox(mock_clock, tmp_path, site):
    site.pages = {"/open/a": (301, {"Location": "b"}, ""), "/open/b": (200, TEXT, "hello")}
    site.pages["/open/c"] = 307, {"Location": "../closed"}, ""
    async with bot_with(["web"], tmp_path, LOOPBACK, rules(site, "deny")) as bot:
        assert await use(bot, "web_fetch", url=f"{site.url}/open/a") == f"[Redirected to {site.url}/open/b]\nhello"
        told = await use(bot, "web_fetch", url=f"{site.url}/open/c")
        assert told.startswith(f"Denied: the URL redirects to {site.url}/closed")
        assert (await use(bot, "web_fetch", url=f"{site.url}/open/%2e%2e/closed")).startswith("Denied")
    assert "/closed" not in [request.path for request in site.requests]


async def test_an_approved_redirect_goes_where_the_owner_was_shown(mock_clock, tmp_path, site):
    site.pages = {"/start": (302, {"Location": "/shown"}, ""), "/shown": (200, TEXT, "hello")}
    async with bot_with(["web"], tmp_path, LOOPBACK, rules(site, "ask")) as bot:
        bot.model.script(call("web_fetch", url=f"{site.url}/start"), "Done.")
        first = await bot.ask("go", sender="owner")
        await bot.say(re.search(r"/approve \w+", first)[0], sender="owner")
        second = await reply(bot)
        assert f"{site.url}/shown" in second
        site.pages["/start"] = 302, {"Location": "/swapped"}, ""
        await bot.restart()
        await bot.say(re.search(r"/approve \w+", second)[0], sender="owner")
        assert await reply(bot) == "Done."
        assert tool_results(bot.model.requests[-1])[-1].endswith("/shown]\nhello")


def searching(tmp_path, url):
    return bot_with(["web"], tmp_path, f'[plugins.web]\nsearxng_url = "{url}"\nmax_results = 2', rules="")


async def test_anyone_can_search_through_the_operators_searxng(mock_clock, tmp_path, site):
    results = [
        {"url": "https://a.test/", "title": "Tea", "content": "Hot\n water", "publishedDate": "2024-05-01T00:00:00"},
        {"url": "https://b.test/", "title": "茶", "content": None, "publishedDate": None, "score": 1.0},
        {"url": "https://c.test/", "title": "One too many"},
    ]
    site.pages["/sx/search"] = 200, {}, json.dumps({"results": results, "answers": [{"answer": "80 °C"}]})
    async with searching(tmp_path, site.url.replace("//", "//me:pass-word@") + "/sx/") as bot:
        told = await use(bot, "web_search", query="绿茶 &format=csv !!g :hover")
    assert told == "Answer: 80 °C\n\nTea (2024-05-01)\nhttps://a.test/\nHot water\n\n茶\nhttps://b.test/"
    (request,) = site.requests
    assert parse_qs(urlsplit(request.path).query) == {"q": ['绿茶 &format=csv "!!g" ":hover"'], "format": ["json"]}
    assert request.headers["Authorization"] == "Basic bWU6cGFzcy13b3Jk"


@pytest.mark.parametrize(
    ("page", "told"),
    [
        ((403, HTML, "Forbidden"), "add `json` to `search.formats`"),
        ((429, HTML, ""), "limiter"),
        ((200, HTML, "<html>"), "check `searxng_url`"),
        ((200, {}, '{"results": []}'), "No results."),
        ((200, {}, '{"results": [], "unresponsive_engines": [["bing", "CAPTCHA"]]}'), "failed: bing: CAPTCHA"),
    ],
)
async def test_a_search_that_finds_nothing_says_why(mock_clock, tmp_path, site, page, told):
    site.pages["/search"] = page
    async with searching(tmp_path, f"{site.url}/search") as bot:
        assert told in await use(bot, "web_search", query="tea")


async def test_a_missing_extra_prints_its_install_command(mock_clock, tmp_path, monkeypatch):
    monkeypatch.setattr(plugin, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r'pip install "\.\[web\]"'):
        async with bot_with(["web"], tmp_path):
            pass
