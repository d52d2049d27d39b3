"""Socket Mode: envelopes in, each acknowledged once what it held is stored."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import trio

from hubbub.plugins.adapters.common import Link
from hubbub.plugins.adapters.common.calls import CallFailed
from hubbub.plugins.adapters.common.payloads import parse
from hubbub.plugins.adapters.common.reconnect import Disconnected, ending_of
from hubbub.plugins.adapters.common.websocket import Socket, open_socket
from hubbub.plugins.adapters.slack.api import OPEN, Api
from hubbub.plugins.adapters.slack.config import Config
from hubbub.plugins.adapters.slack.objects import Account, Envelope

MAX_UNACKNOWLEDGED = 1000
OVERLAP_SECONDS = 20  # Slack warns about ten seconds before it hangs up
REFUSED_SECONDS = 60

_REFUSALS = {
    "link_disabled": "Socket Mode is off. Turn it on in the app's settings",
    "too_many_websockets": "the app has too many connections. Stop the other programs that use its `app_token`",
}


@dataclass
class _Life:
    """Of one connection."""

    over: trio.Event
    scope: trio.CancelScope
    ending: Disconnected | None = None


@dataclass
class SocketMode:
    config: Config
    api: Api
    link: Link
    take: Callable[[Envelope, Account], Awaitable[None]]
    nursery: trio.Nursery
    log: logging.Logger

    async def connect(self) -> None:
        """Slack renews a connection every few hours. This then returns, and the old one is read a while longer."""
        try:
            account = await self.api.get(Account, "auth.test")
            url = await self.api.get(str, OPEN, "url")
        except CallFailed as failed:
            raise Disconnected(f"cannot open a connection: {failed}", failed.receipt.retry_after) from None
        life = _Life(trio.Event(), trio.CancelScope())
        self.nursery.start_soon(self._live, url, account, life)
        await life.over.wait()
        if life.ending:
            raise life.ending
        life.scope.relative_deadline = OVERLAP_SECONDS

    async def _live(self, url: str, account: Account, life: _Life) -> None:
        with life.scope:
            ending = await ending_of(self._serve(url, account, life))
            if not life.over.is_set():
                life.ending = ending
                life.over.set()

    async def _serve(self, url: str, account: Account, life: _Life) -> None:
        async with open_socket(url, self.config.timeout_seconds) as socket, trio.open_nursery() as nursery:
            taken, unacknowledged = trio.open_memory_channel[str](MAX_UNACKNOWLEDGED)
            nursery.start_soon(socket.watch, self.config.ping_seconds)
            nursery.start_soon(self._acknowledge, socket, unacknowledged)
            while True:
                envelope = await self._next(socket)
                if envelope.type == "hello":
                    self.log.info("connected", extra={"account": account.user, "workspace": account.team})
                    self.link.report(connected=True, detail=f"{account.user} ({account.user_id}) in {account.team}")
                elif envelope.type == "disconnect" and envelope.reason in _REFUSALS:
                    raise Disconnected(_REFUSALS[envelope.reason], REFUSED_SECONDS)
                elif envelope.type == "disconnect":
                    life.over.set()
                elif envelope.envelope_id:
                    await self._take(envelope, account)
                    await taken.send(envelope.envelope_id)

    async def _next(self, socket: Socket) -> Envelope:
        while True:
            raw = await socket.receive()
            try:
                return parse(raw, Envelope)
            except ValueError as error:
                self.log.warning("skipped a malformed frame", extra={"error": error, "size": len(raw)})

    async def _take(self, envelope: Envelope, account: Account) -> None:
        try:
            await self.take(envelope, account)
        except ValueError as error:  # it is acknowledged all the same, since a retry would be no better
            self.log.warning("skipped a malformed event", extra={"event": envelope.type, "error": error})

    async def _acknowledge(self, socket: Socket, envelopes: trio.MemoryReceiveChannel[str]) -> None:
        async for envelope_id in envelopes:
            await self.link.flush()
            await socket.send({"envelope_id": envelope_id})
