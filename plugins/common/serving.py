"""Listening: the `listen` setting, its sockets, and an ASGI app served on them."""

import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Annotated, Any

import pydantic
import trio

from hubbub.kernel import Instance
from hubbub.schemas import Finding, HubbubError

MAX_CONNECTIONS = 512
IDLE_SECONDS = 15  # also for a request's headers. Above the 5 s for which clients keep a connection for reuse

App = Callable[[Any, Any, Any], Awaitable[None]]

_ADDRESS = re.compile(r"(?:(?:\[(?P<v6>[^\]]+)\]|(?P<host>[\w.-]*)):)?(?P<port>[0-9]{1,5})")


def host_and_port(listen: str) -> tuple[str, int]:
    if not (found := _ADDRESS.fullmatch(listen)) or not 0 < int(found["port"]) < 2**16:
        raise ValueError('should be a port from 1 to 65535, or a host and a port such as "127.0.0.1:6199"')
    return found["v6"] or found["host"] or "127.0.0.1", int(found["port"])


def _address(given: object) -> str:
    host_and_port(text := str(given).strip())
    return text


Listen = Annotated[str, pydantic.BeforeValidator(_address)]
"""The type of a `listen` setting: "host:port", or a bare port, which is on loopback."""


def _token(given: pydantic.SecretStr) -> pydantic.SecretStr:
    if not re.fullmatch(r"[!-~]+", token := given.get_secret_value().strip()):
        raise ValueError("should be ASCII characters with no space, as `openssl rand -hex 24` prints")
    return pydantic.SecretStr(token)


Token = Annotated[pydantic.SecretStr, pydantic.AfterValidator(_token)]


@asynccontextmanager
async def bound(listen: str, name: str) -> AsyncIterator[list[trio.SocketListener]]:
    """`name` is the instance's, for the error."""
    host, port = host_and_port(listen)
    try:
        sockets = await trio.open_tcp_listeners(port, host=host)
    except (OSError, UnicodeError) as error:
        raise HubbubError(
            f"plugins.{name}.listen: cannot listen on {host}:{port}: {getattr(error, 'strerror', error)}. "
            "If another program has that port, stop it; or else choose another address."
        ) from error
    async with AsyncExitStack() as stack:
        yield [await stack.enter_async_context(socket) for socket in sockets]


async def port_is_free(listen: str, instance: Instance) -> Sequence[Finding]:
    async with bound(listen, instance.name):
        return [Finding(ok=True, text="{}:{} is free to listen on".format(*host_and_port(listen)))]


@asynccontextmanager
async def serving(app: App, listen: str, instance: Instance) -> AsyncIterator[None]:
    """The port is open on entry. Leaving cancels the requests in progress. The app gets no lifespan events."""
    attend = _attendant(app, instance.log)
    async with bound(listen, instance.name) as sockets, trio.open_nursery() as nursery:
        nursery.start_soon(trio.serve_listeners, attend, sockets)
        host, port = host_and_port(listen)
        instance.log.info("listening", extra={"host": host, "port": port})
        yield
        nursery.cancel_scope.cancel()


def _attendant(app: App, log: logging.Logger) -> Callable[[trio.SocketStream], Awaitable[None]]:
    """Not `hypercorn.trio.serve`: there one connection's fault ends all, and one that never reads holds up a stop."""
    from hypercorn.app_wrappers import ASGIWrapper
    from hypercorn.config import Config
    from hypercorn.trio.tcp_server import TCPServer
    from hypercorn.trio.worker_context import WorkerContext
    from hypercorn.typing import ConnectionState

    config, context, slots = Config(), WorkerContext(None), trio.Semaphore(MAX_CONNECTIONS)
    config.errorlog, config.keep_alive_timeout, config.include_server_header = log, IDLE_SECONDS, False

    async def speak(stream: Any, over: trio.Event) -> None:
        try:
            await TCPServer(ASGIWrapper(app), config, context, ConnectionState({}), stream)
        except Exception as error:
            log.warning("a connection failed", extra={"error": type(error).__name__})  # its text may quote a token
        over.set()

    async def attend(stream: trio.SocketStream) -> None:
        if not slots.value:
            return
        async with slots, trio.open_nursery() as nursery:
            nursery.start_soon(speak, stream, over := trio.Event())
            try:
                await over.wait()
            finally:
                stream.socket.close()  # hypercorn shields its writes, and only this ends one

    return attend
