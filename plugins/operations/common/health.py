"""`/healthz` and `/readyz`, which both `dashboard` and `metrics` serve."""

from collections.abc import Sequence
from contextlib import suppress

import trio

from hubbub.kernel import App, Instance
from hubbub.plugins.common.serving import host_and_port, port_is_free
from hubbub.schemas import Bus, Finding, HubbubError, Store, Table

ALIVE = b'{"status":"ok"}'
ANSWER_SECONDS = 3

_NOTHING = Table("store", "checkups", bool)


async def troubles(app: App, bus: Bus) -> list[str]:
    """What keeps the process from working. An adapter that waits for its platform is none: a restart would not help."""
    found = [f"{label} is not running" for label, up in app.parts().items() if not up]
    return [*found, *filter(None, [await bus_trouble(bus), await store_trouble(app)])]


async def bus_trouble(bus: Bus) -> str:
    try:
        with trio.fail_after(ANSWER_SECONDS):
            await bus.streams()
    except (HubbubError, trio.TooSlowError) as error:
        return f"the bus does not answer: {error}".rstrip(": ")
    return ""


async def store_trouble(app: App) -> str:
    try:
        with trio.fail_after(ANSWER_SECONDS):
            for store in app.every(Store):
                await store.service.get(_NOTHING, ("none",))
    except (HubbubError, trio.TooSlowError) as error:
        return f"the store does not answer: {error}".rstrip(": ")
    return ""


async def ours_or_free(listen: str, instance: Instance) -> Sequence[Finding]:
    try:
        return await port_is_free(listen, instance)
    except HubbubError:
        host, port = host_and_port(listen)
        with suppress(OSError, trio.BrokenResourceError), trio.move_on_after(ANSWER_SECONDS):
            async with await trio.open_tcp_stream(
                {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port
            ) as stream:
                await stream.send_all(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
                answer = b""
                while len(answer) < 4096 and (piece := await stream.receive_some()):
                    answer += piece
                if answer.endswith(ALIVE):
                    return [Finding(ok=True, text=f"running on {host}:{port}")]
        raise
