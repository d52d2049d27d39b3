"""The `mcp_server` plugin, which `hubbub mcp serve` enables by itself."""

from collections.abc import Awaitable, Callable

from hubbub.kernel import Extensions, hookimpl
from hubbub.kernel import middleware as wraps_seam
from hubbub.plugins.tools.mcp.serve.reception import Reception, Requests
from hubbub.schemas import (
    TURN,
    Outcome,
    Toolbox,
    Turn,
)


@wraps_seam(TURN, "transform")
async def call_directly(
    turn: Turn, call_next: Callable[[Turn], Awaitable[Outcome]], requests: Requests, tools: Toolbox, chain: Extensions
) -> Outcome:
    request = requests.open.get(turn.chat)
    if not request or not (call := request.call) or request.calling:
        return await call_next(turn)

    async def use(turn: Turn) -> Outcome:
        (request.result,) = await tools.use(turn, [call])
        return Outcome()

    request.calling = True
    try:
        return await chain.through(TURN, turn, use)  # to answer here would skip the guards, which come after us
    finally:
        request.calling = False


@hookimpl
def services() -> list[object]:
    return [Requests, Reception]


@hookimpl
def middleware() -> list[object]:
    return [call_directly]
