"""Forward WebSocket: we connect to the OneBot server, and again whenever the connection ends."""

import logging
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

import trio
from trio_websocket import ConnectionRejected, wrap_client_stream

from hubbub.kernel import backoff
from hubbub.plugins.adapters.onebot.adapter import REFUSALS, WRONG_TOKEN, OneBot
from hubbub.plugins.adapters.onebot.config import Config
from hubbub.plugins.adapters.onebot.connection import Connection, socket_options
from hubbub.plugins.adapters.onebot.frames import number, read_frame, table
from hubbub.schemas import Finding

STEADY_SECONDS = 10  # a connection that lasted this long starts the back-off afresh
LONGEST_PAUSE_SECONDS = 5  # what is said in a pause is never delivered


async def dial(url: str, adapter: OneBot, config: Config, log: logging.Logger) -> None:
    failures, logged = 0, ""
    while True:
        began = trio.current_time()
        try:
            ending = await _connect(url, adapter.serve, config)
        except Exception as error:  # sockets, TLS and the WebSocket library each raise their own kinds
            ending = _explain(error)
        if ending == "stopped":
            return
        adapter.report(ending)
        failures = 1 if trio.current_time() - began > STEADY_SECONDS else failures + 1
        if ending != logged or failures.bit_count() == 1:
            log.warning("not connected: %s", logged := ending, extra={"url": url.partition("?")[0]})
        await trio.sleep(backoff(failures, first=0.2, most=LONGEST_PAUSE_SECONDS))


async def knock(url: str, config: Config) -> Finding:
    """Some servers complete the handshake under a wrong token, so it asks for the account too."""
    accounts: list[str] = []

    async def take(connection: Connection, raw: str | bytes) -> None:
        if (frame := read_frame(raw)).retcode in REFUSALS:
            connection.drop(WRONG_TOKEN)
        elif frame.post_type is None:
            accounts.append(number(table(frame.data).get("user_id")))
            connection.drop("it is not logged in to QQ")

    async def ask(connection: Connection) -> str:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(connection.call, "get_login_info", {}, "doctor")
            return await connection.run(take)

    try:
        ending = await _connect(url, ask, config)
    except Exception as error:
        ending = _explain(error)
    return Finding(ok=any(accounts), text=f"account {accounts[0]}" if any(accounts) else ending)


async def _connect(url: str, serve: Callable[[Connection], Awaitable[str]], config: Config) -> str:
    parts = urlsplit(url)
    resource = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    token = config.access_token.get_secret_value()
    headers = [(b"Authorization", f"Bearer {token}".encode())] if token else []
    deadline = trio.current_time() + config.timeout_seconds
    stream: trio.SocketStream | trio.SSLStream[trio.SocketStream]
    with trio.fail_at(deadline):
        if parts.scheme == "wss":
            stream = await trio.open_ssl_over_tcp_stream(parts.hostname or "", parts.port or 443, https_compatible=True)
        else:
            stream = await trio.open_tcp_stream(parts.hostname or "", parts.port or 80)
    try:
        async with trio.open_nursery() as nursery:
            with trio.fail_at(deadline):
                host = parts.netloc.rpartition("@")[2]
                socket = await wrap_client_stream(
                    nursery, stream, host, resource, extra_headers=headers, **socket_options(config)
                )
            ending = await serve(Connection(socket, config))
            nursery.cancel_scope.cancel()
        return ending
    finally:
        await trio.aclose_forcefully(stream)


def _explain(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ConnectionRejected):
        if error.status_code in (401, 403):
            return WRONG_TOKEN
        return f"the server answered HTTP {error.status_code}. Check that `url` names its WebSocket port and path"
    cause = "no handshake in time" if isinstance(error, trio.TooSlowError) else str(error) or repr(error)
    return f"{cause}. Check that the OneBot server runs at `url`"
