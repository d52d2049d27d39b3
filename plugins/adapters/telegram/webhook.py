"""The webhook. A 200 makes Telegram forget an update, so it is given only after our commit."""

import hmac
from dataclasses import dataclass, field
from typing import Any

import trio
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from hubbub.plugins.adapters.common.payloads import parse
from hubbub.plugins.adapters.common.reconnect import Disconnected
from hubbub.plugins.adapters.telegram.api import Api
from hubbub.plugins.adapters.telegram.config import Config
from hubbub.plugins.adapters.telegram.health import Health
from hubbub.plugins.adapters.telegram.intake import Intake
from hubbub.plugins.adapters.telegram.wire import UPDATE_KINDS, Webhook
from hubbub.schemas import StoreError

MAX_BODY_BYTES = 4 * 2**20
UNREACHED = "Check that `webhook_url` leads to `listen`"
TAKEN = "another program set a webhook with this token. Stop it and restart this one, or give each a bot of its own"


@dataclass
class Hook:
    config: Config
    api: Api
    intake: Intake
    health: Health
    _identified: trio.Event = field(init=False, default_factory=trio.Event)
    _taken: int = field(init=False, default=0)
    _taken_by_last_check: int | None = field(init=False, default=None)

    @property
    def _secret(self) -> str:
        """Made from the token, so that it needs no setting and is the same in each process. It reveals nothing."""
        return hmac.new(self.config.token.get_secret_value().encode(), b"hubbub webhook", "sha256").hexdigest()

    async def run(self) -> None:
        """Register the webhook, and watch Telegram's view of it until that shows a fault."""
        await self.intake.identify()
        self._identified.set()
        if self._taken_by_last_check is None:
            await self._register()
        while True:
            info = await self.api.call("getWebhookInfo", Webhook, {})
            idle, self._taken_by_last_check = self._taken == self._taken_by_last_check, self._taken
            if not info.url:  # a program that polls has removed it
                await self._register()
            elif info.url != self.config.webhook_url:
                raise Disconnected(TAKEN)
            elif idle and info.pending_update_count and info.last_error_message:  # the error alone may be an old one
                raise Disconnected(f"Telegram reports: {info.last_error_message}. {UNREACHED}")
            self.health.connected(self.intake.me)
            await trio.sleep(self.config.poll_seconds)

    async def answer(self, scope: Any, receive: Any, send: Any) -> None:
        """The ASGI app. It serves every path, since a proxy may change it."""
        if scope["type"] != "http":
            await send({"type": "websocket.close"})
            return
        status = 503
        with trio.move_on_after(self.config.timeout_seconds):
            status = await self._take(Request(scope, receive))
        await Response(status_code=status)(scope, receive, send)

    async def _register(self) -> None:
        params = {
            "url": self.config.webhook_url,
            "secret_token": self._secret,
            "allowed_updates": UPDATE_KINDS,
            "max_connections": 1,  # with more, updates overtake each other
        }
        await self.api.call("setWebhook", bool, params)

    async def _take(self, request: Request) -> int:
        given = request.headers.get("X-Telegram-Bot-Api-Secret-Token", "")
        if not hmac.compare_digest(given.encode(), self._secret.encode()):
            return 403
        if request.method != "POST":
            return 405
        body = bytearray()
        try:
            async for piece in request.stream():
                body += piece
                if len(body) > MAX_BODY_BYTES:
                    return 413
            update = parse(bytes(body), object)
        except (ValueError, ClientDisconnect):
            return 400
        await self._identified.wait()
        try:
            await self.intake.take([update])
        except StoreError:
            return 503
        self._taken += 1
        return 200
