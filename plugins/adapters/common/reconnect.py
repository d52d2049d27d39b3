"""The loop that keeps an adapter connected, and shows why while it is not."""

import logging
from collections.abc import Awaitable, Callable

import trio

from hubbub.kernel import backoff, redact
from hubbub.plugins.adapters.common.link import Link

STEADY_SECONDS = 30  # a connection that lasted this long starts the back-off afresh


class Disconnected(Exception):
    """Its text names the cause and the remedy. No new attempt is made for `wait` seconds."""

    def __init__(self, detail: str, wait: float = 0) -> None:
        super().__init__(detail)
        self.wait = wait


async def keep_connected(
    connect: Callable[[], Awaitable[None]], link: Link, log: logging.Logger, *, longest_pause: float = 30
) -> None:
    """`connect` reports its own success, and lasts as long as its connection.

    It raises `Disconnected`, or returns if the platform asks for a fresh connection as a matter of routine.
    """
    failures, logged = 0, ""
    while True:
        began, ending = trio.current_time(), await ending_of(connect())
        failures = 1 if trio.current_time() - began > STEADY_SECONDS else failures + 1
        if ending:
            link.report(connected=False, detail=(detail := redact(str(ending))))
            if detail != logged or failures.bit_count() == 1:
                log.warning("not connected: %s", logged := detail)
        await trio.sleep(max(ending.wait if ending else 0, backoff(failures, first=0.2, most=longest_pause)))


async def ending_of(connection: Awaitable[None]) -> Disconnected | None:
    """What ended it, out of however many nurseries."""
    ending: BaseException | None = None
    try:
        await connection
    except* Disconnected as group:
        ending = group
    while isinstance(ending, BaseExceptionGroup):
        ending = ending.exceptions[0]
    return ending if isinstance(ending, Disconnected) else None
