"""A page, through its redirects, a piece at a time."""

import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import httpx2
import trio

from hubbub.plugins.common.addresses import canonical
from hubbub.plugins.common.client import Client
from hubbub.plugins.tools.web.settings import Config
from hubbub.plugins.tools.web.text import text_of
from hubbub.schemas import ToolError

_REMEMBERED_PAGES = 4

Follow = Callable[[int, str], Awaitable[str]]
"""From a redirect's number and URL to the URL that may be fetched next. It raises if none may."""


@dataclass
class Fetcher:
    client: Client[Config]
    _readers: trio.CapacityLimiter = field(default_factory=lambda: trio.CapacityLimiter(min(os.cpu_count() or 1, 4)))
    _long_pages: dict[tuple[str, str], str] = field(default_factory=dict)

    async def piece(self, turn_id: str, url: str, start: int, follow: Follow) -> str:
        """A turn that reads on gets the page as it first saw it. No other turn does: its rights may differ."""
        key, size = (turn_id, url), self.client.config.page_characters
        text = self._long_pages.pop(key, None) if start else None
        text = text or await self._text(canonical(url), follow)
        if start >= len(text):
            raise ToolError(f"The page has only {len(text)} characters.")
        if (end := start + size) >= len(text):
            return text[start:]
        self._long_pages[key] = text
        if len(self._long_pages) > _REMEMBERED_PAGES:
            del self._long_pages[next(iter(self._long_pages))]
        return f"{text[start:end]}\n[{len(text) - end} more characters: call again with start={end}]"

    async def _text(self, url: httpx2.URL, follow: Follow) -> str:
        config = self.client.config
        left = config.timeout_seconds
        for hop in range(config.max_redirects + 1):
            began = trio.current_time()
            with within(left, f"{url.raw_host.decode()} did not answer within {config.timeout_seconds:g} s."):
                answer = await self.client.get(url)
            left -= trio.current_time() - began
            if not answer.location:
                break
            if hop == config.max_redirects:
                raise ToolError(f"The URL redirects more than {config.max_redirects} times.")
            url = canonical(await follow(hop, str(_next(url, answer.location))))
        if answer.status >= 300:
            raise ToolError(f"The server answered {answer.status} {httpx2.codes.get_reason_phrase(answer.status)}")
        with within(config.timeout_seconds, "The page took too long to read."):
            text = (await text_of(answer, str(url), self._readers)).strip()
        moved = f"[Redirected to {url}]\n" if hop else ""
        cut = f"\n[Only the first {config.max_bytes:,} bytes were fetched]" if answer.cut else ""
        return moved + (text or "The page has no text. It may need JavaScript.") + cut


@contextmanager
def within(seconds: float, complaint: str) -> Iterator[None]:
    with trio.move_on_after(max(seconds, 0)) as scope:
        yield
    if scope.cancelled_caught:
        raise ToolError(complaint)


def _next(url: httpx2.URL, location: str) -> httpx2.URL:
    try:
        return canonical(str(url.join(location)))
    except (httpx2.InvalidURL, ValueError, ToolError) as error:
        raise ToolError(f"The URL redirects to one that cannot be followed. {error}") from None
