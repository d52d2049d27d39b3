"""One call of Slack's Web API, and what its errors mean."""

from typing import Any, TypeVar

import httpx2
import trio

from hubbub.plugins.adapters.common.calls import CallFailed, retry_after, unanswered
from hubbub.plugins.adapters.common.payloads import convert, parse
from hubbub.plugins.adapters.common.recent import Recent
from hubbub.plugins.adapters.slack.config import Config
from hubbub.plugins.adapters.slack.objects import Outcome
from hubbub.schemas import Receipt, encode

T = TypeVar("T")

OPEN = "apps.connections.open"  # the one method that takes the app's token
WRONG_TOKEN_SECONDS = 60

_WRONG_TOKEN = {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}
_BUSY = {"ratelimited", "rate_limited", "service_unavailable", "request_timeout", "team_added_to_org"}
_HALF_DONE = {"internal_error", "fatal_error"}
_REMEDIES = {
    "not_in_channel": "Invite the bot to the channel",
    "channel_not_found": "Check the channel's id, and invite the bot if it is private",
    "messages_tab_disabled": "Turn on the Messages Tab under App Home",
}


class Api:
    def __init__(self, config: Config, client: httpx2.AsyncClient) -> None:
        self._config, self._client = config, client
        self._closed: Recent[tuple[str, object], float] = Recent(4096)  # until when, after a 429

    async def call(self, method: str, /, **arguments: object) -> dict[str, Any]:
        """Raises `CallFailed`. Arguments go as a form, which every method takes; None is left out."""
        limit = method, arguments["channel"] if method == "chat.postMessage" else ""  # only posts count by channel
        if (until := self._closed.get(limit)) and (wait := until - trio.current_time()) > 0:
            raise CallFailed(Receipt(status="retry", retry_after=wait, reason="Slack's rate limit is used up"))
        token = self._config.app_token if method == OPEN else self._config.bot_token
        form = {name: _field(value) for name, value in arguments.items() if value is not None}
        headers = {"Authorization": f"Bearer {token.get_secret_value()}"}
        try:
            response = await self._client.post(f"{self._config.api_url}/{method}", data=form, headers=headers)
        except httpx2.HTTPError as error:
            raise unanswered(error) from None
        if response.status_code == 429:
            self._closed.put(limit, trio.current_time() + (wait := retry_after(response)))
            raise CallFailed(Receipt(status="retry", retry_after=wait, reason="Slack's rate limit was hit"))
        try:
            outcome = convert(answer := parse(response.content, dict[str, Any]), Outcome)
        except ValueError:
            reason = f"Slack answered {response.status_code}, and not as its API does"
            raise CallFailed(Receipt(status="unknown", reason=reason)) from None
        if not outcome.ok:
            raise CallFailed(_receipt(method, outcome), outcome.error)
        return answer

    async def get(self, kind: type[T], method: str, field: str = "", /, **arguments: object) -> T:
        """The answer, or one field of it, of a call that does no harm if it is repeated."""
        try:
            answer = await self.call(method, **arguments)
            return convert(answer.get(field) if field else answer, kind)
        except ValueError as error:
            raise CallFailed(Receipt(status="retry", reason=f"Slack's answer is unreadable: {error}")) from None
        except CallFailed as failed:
            raise failed.harmless() from None


def _field(value: object) -> str:
    return value if isinstance(value, str) else encode(value).decode()


def _receipt(method: str, outcome: Outcome) -> Receipt:
    reason = f"Slack answered {outcome.error} to {method}"
    if outcome.error in _WRONG_TOKEN:
        setting = "`app_token` to one from Basic Information" if method == OPEN else "`bot_token` to the one in OAuth"
        return Receipt(status="retry", retry_after=WRONG_TOKEN_SECONDS, reason=f"{reason}. Set {setting}")
    if outcome.error in _BUSY | _HALF_DONE:
        return Receipt(status="retry" if outcome.error in _BUSY else "unknown", reason=reason)
    remedy = f"Add the scope {outcome.needed}, and reinstall" if outcome.needed else _REMEDIES.get(outcome.error)
    return Receipt(status="rejected", reason=f"{reason}. {remedy}" if remedy else reason)
