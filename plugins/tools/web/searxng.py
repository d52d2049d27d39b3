"""Searching through SearXNG's JSON API."""

import re
from typing import Any

import httpx2
import msgspec

from hubbub.plugins.common.client import Client
from hubbub.plugins.tools.web.fetch import within
from hubbub.plugins.tools.web.settings import Config
from hubbub.schemas import ToolError, decode

# SearXNG takes such a word for an order: `!!` redirects, `!` picks engines, `:` a language and `<` a time limit.
_ORDER = re.compile(r"(?<!\S)[!:<]\S*")
_REMEDIES = {
    403: "Its operator must add `json` to `search.formats` in its settings.yml.",
    429: "Its limiter blocks bots: its operator must turn that off, or list this machine in `pass_ip`.",
}
_CHECK_URL = "The operator should check `searxng_url`."


class Result(msgspec.Struct):
    url: str | None = None
    title: str | None = None
    content: str | None = None
    published: str | None = msgspec.field(default=None, name="publishedDate")


class Found(msgspec.Struct):
    results: list[Result]
    answers: list[str | dict[str, Any]] = []  # texts in older versions
    unresponsive_engines: list[list[Any]] = []


async def search(client: Client[Config], base: str, query: str) -> str:
    if not query.strip():
        raise ToolError("The query is empty.")
    config, url = client.config, httpx2.URL(base)
    url = url.copy_with(path=url.path.rstrip("/").removesuffix("/search") + "/search")
    url = url.copy_merge_params({"q": _ORDER.sub(r'"\g<0>"', query), "format": "json"})
    with within(config.timeout_seconds, f"SearXNG did not answer within {config.timeout_seconds:g} s."):
        answer = await client.get_trusted(url, "SearXNG")
    if answer.status != 200:
        advice = _REMEDIES.get(answer.status, _CHECK_URL if answer.status < 500 else "Try again later.")
        raise ToolError(f"SearXNG answered {answer.status}. {advice}")
    try:
        return _listed(decode(answer.body, Found), config.max_results)
    except ValueError:
        raise ToolError(f"The answer was not SearXNG's JSON. {_CHECK_URL}") from None


def _listed(found: Found, most: int) -> str:
    answers = [each if isinstance(each, str) else each.get("answer") for each in found.answers[:2]]
    blocks = [f"Answer: {_line(answer, 500)}" for answer in answers if isinstance(answer, str)]
    for each in [result for result in found.results if result.url][:most]:
        title = _line(each.title, 200) + (f" ({each.published[:10]})" if each.published else "")
        blocks.append("\n".join(filter(None, [title, _line(each.url, 2000), _line(each.content, 300)])))
    if not blocks and found.unresponsive_engines:  # it answers 200 even when every engine failed
        failures = "; ".join(": ".join(map(str, engine[:2])) for engine in found.unresponsive_engines)
        raise ToolError(f"No results, and these engines failed: {_line(failures, 300)}")
    return "\n\n".join(blocks) or "No results."


def _line(text: str | None, most: int) -> str:
    line = " ".join((text or "").split())
    return line if len(line) <= most else f"{line[:most]}…"
