"""One call of Discord's HTTP API, within its rate limits."""

from contextlib import suppress
from importlib.metadata import version
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2
import trio

from hubbub.plugins.adapters.common.calls import CallFailed, retry_after, unanswered
from hubbub.plugins.adapters.common.payloads import parse
from hubbub.plugins.adapters.discord.buckets import Buckets
from hubbub.plugins.adapters.discord.config import Config
from hubbub.plugins.adapters.discord.objects import Problem
from hubbub.schemas import Receipt, encode

T = TypeVar("T")
Upload = tuple[str, bytes, str]
"""A name, the content and its media type."""

WRONG_TOKEN = "Discord refused the token. Reset it on the Bot page of the developer portal, and set `token`"
WRONG_TOKEN_SECONDS = 300  # Discord bans an address that is refused too often
DEFERRED_UPDATE = 6

_REMEDIES = {
    50001: "Let the bot view that channel",
    50007: "They must share a server with the bot, and allow its direct messages",
    50013: "Give the bot's role that permission in the channel",
}


class Api:
    def __init__(self, config: Config, client: httpx2.AsyncClient) -> None:
        self._config, self._client, self._buckets = config, client, Buckets()
        self._headers = {
            "Authorization": f"Bot {config.token.get_secret_value()}",
            "User-Agent": f"DiscordBot (hubbub, {version('hubbub')})",
        }

    async def call(self, route: str, *ids: str, body: object = None, file: Upload | None = None) -> bytes:
        """`route` is as in `POST /channels/{}/messages`. Raises `CallFailed`."""
        resource = ids[0] if ids else ""
        if wait := self._buckets.take(route, resource, trio.current_time()):
            raise CallFailed(Receipt(status="retry", retry_after=wait, reason="Discord's rate limit is used up"))
        response = await self._request(route, ids, body, file)
        self._buckets.learn(route, resource, response.headers, trio.current_time())
        if response.is_success:
            return response.content
        problem = Problem()
        with suppress(ValueError):  # Cloudflare answers in HTML
            problem = parse(response.content, Problem)
        if response.status_code != 429:
            raise CallFailed(_receipt(response.status_code, problem))
        wait = problem.retry_after if problem.retry_after > 0 else retry_after(response)
        everywhere = problem.everywhere or not problem.message
        self._buckets.close(route, resource, trio.current_time() + wait, everywhere=everywhere)
        raise CallFailed(Receipt(status="retry", retry_after=wait, reason="Discord's rate limit was hit"))

    async def get(self, kind: type[T], route: str, *ids: str, body: object = None) -> T:
        """A call that does no harm if it is repeated, so its outcome is never unknown."""
        try:
            return parse(await self.call(route, *ids, body=body), kind)
        except ValueError as error:
            raise CallFailed(Receipt(status="retry", reason=f"Discord's answer is unreadable: {error}")) from None
        except CallFailed as failed:
            raise failed.harmless() from None

    async def acknowledge(self, interaction: str, token: str) -> None:
        """Stops the button's spinner, and changes nothing. The bot's rate limits do not apply."""
        await self._request("POST /interactions/{}/{}/callback", (interaction, token), {"type": DEFERRED_UPDATE}, None)

    async def _request(self, route: str, ids: tuple[str, ...], body: object, file: Upload | None) -> httpx2.Response:
        method, path = route.split()
        url = self._config.api_url + path.format(*(quote(each, safe="") for each in ids))
        how: dict[str, Any] = {"json": body}
        if file:
            how = {"data": {"payload_json": encode(body).decode()}, "files": {"files[0]": file}}
        try:
            return await self._client.request(method, url, headers=self._headers, **how)
        except httpx2.HTTPError as error:
            raise unanswered(error) from None


def _receipt(status: int, problem: Problem) -> Receipt:
    if status == 401:
        return Receipt(status="retry", retry_after=WRONG_TOKEN_SECONDS, reason=WRONG_TOKEN)
    reason = f"Discord answered {status}" + (f": {problem.message} ({problem.code})" if problem.message else "")
    if status >= 500:
        return Receipt(status="unknown", reason=reason)
    more = _REMEDIES.get(problem.code) or (encode(problem.errors).decode()[:300] if problem.errors else "")
    return Receipt(status="rejected", reason=f"{reason}. {more}" if more else reason)
