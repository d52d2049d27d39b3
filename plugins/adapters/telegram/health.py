"""The adapter's status: who it is, or what keeps it from receiving."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.reconnect import Disconnected, keep_connected
from hubbub.plugins.adapters.common.web import platform_client
from hubbub.plugins.adapters.telegram.api import Api, CallFailed
from hubbub.plugins.adapters.telegram.config import Config
from hubbub.plugins.adapters.telegram.wire import User
from hubbub.schemas import Finding, StoreError

PRIVACY_MODE = (
    "privacy mode is on, so in a group that it does not administer it hears only commands and replies to itself. "
    "Turn it off with /setprivacy at @BotFather, and add the bot to its groups again"
)


@dataclass
class Health:
    link: Link
    log: logging.Logger
    _well: bool = field(init=False, default=False)

    def connected(self, me: User) -> None:
        if not self._well:
            self._well = True
            self.link.report(connected=True, detail=(detail := _standing(me)))
            self.log.info("connected as %s", detail)

    async def persist(self, receive: Callable[[], Awaitable[None]]) -> None:
        async def attempt() -> None:
            self._well = False
            try:
                await receive()
            except CallFailed as error:
                raise Disconnected(_advice(error), error.receipt.retry_after) from None
            except StoreError as error:
                raise Disconnected(f"updates wait at Telegram, since the store fails: {error}") from None

        await keep_connected(attempt, self.link, self.log)


async def introduce(config: Config) -> Finding:
    """It takes no update, so a running bot is not disturbed."""
    async with platform_client(config.timeout_seconds) as client:
        try:
            return Finding(ok=True, text=_standing(await Api(config, client).call("getMe", User, {})))
        except CallFailed as error:
            return Finding(ok=False, text=_advice(error))


def _standing(me: User) -> str:
    return f"@{me.username}" if me.can_read_all_group_messages else f"@{me.username}; {PRIVACY_MODE}"


def _advice(error: CallFailed) -> str:
    about_webhook = "webhook" in str(error).lower()
    if error.code in (401, 404):
        return "Telegram refused the token. Set `token` to the one that @BotFather shows now"
    if error.code == 409:
        rival = "set a webhook" if about_webhook else "is polling"
        return f"another program {rival} with this token. Stop it, or give each program a bot of its own"
    if error.code == 400 and about_webhook:
        return f"{error}. Check `webhook_url`"
    return str(error) if error.code else f"{error}. Check the network, any proxy, and `api_url`"
