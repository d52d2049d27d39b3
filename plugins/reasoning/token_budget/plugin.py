"""The `token_budget` plugin."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext

from hubbub.kernel import Manifest, hookimpl, task
from hubbub.kernel import middleware as wraps
from hubbub.plugins.reasoning.token_budget.budget import WindowBudget
from hubbub.plugins.reasoning.token_budget.calibration import Calibration
from hubbub.plugins.reasoning.token_budget.idle import IdleWork
from hubbub.plugins.reasoning.token_budget.reader import read_result
from hubbub.plugins.reasoning.token_budget.settings import Config
from hubbub.plugins.reasoning.token_budget.summaries import Summariser, eraser, open_summaries
from hubbub.schemas import MODEL_CALL, ModelCall, ModelResponse, Reach, RequestTooLong

_Next = Callable[[ModelCall], Awaitable[ModelResponse]]


@asynccontextmanager
async def reach(config: Config) -> AsyncIterator[Reach]:
    yield Reach(exchanges=config.history_turns, chatter=config.chatter_messages)


@wraps(MODEL_CALL, "transform")
async def calibrate(call: ModelCall, call_next: _Next, calibration: Calibration) -> ModelResponse:
    try:
        response = await call_next(call)
    except RequestTooLong:
        calibration.refused(call.model.name, call.request)
        raise
    calibration.reported(call.model.name, call.request, response.usage.prompt_tokens)
    return response


@wraps(MODEL_CALL, "transform")
async def replies_first(call: ModelCall, call_next: _Next, idle: IdleWork) -> ModelResponse:
    with idle.giving_way(call.turn.chat) if call.turn else nullcontext():
        return await call_next(call)


@task(always=True)
async def summarise(idle: IdleWork) -> None:
    await idle.serve()


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config)


@hookimpl
def services() -> list[object]:
    return [reach, Calibration, open_summaries, eraser, Summariser, IdleWork, WindowBudget]


@hookimpl
def middleware() -> list[object]:
    return [replies_first, calibrate]


@hookimpl
def tasks() -> list[object]:
    return [summarise]


@hookimpl
def tools() -> list[object]:
    return [read_result]
