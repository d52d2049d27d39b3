"""The `spending` plugin."""

from collections.abc import Awaitable, Callable

from hubbub.kernel import Manifest, command, hookimpl
from hubbub.kernel import middleware as wraps
from hubbub.plugins.models.spending.days import Calendar
from hubbub.plugins.models.spending.ledger import open_ledger
from hubbub.plugins.models.spending.meter import Meter, Next, OverCap
from hubbub.plugins.models.spending.report import Report
from hubbub.plugins.models.spending.settings import Config
from hubbub.schemas import MODEL_CALL, TURN, CommandCall, ModelCall, ModelResponse, Outcome, Turn


@wraps(MODEL_CALL, "guard")
async def spending(call: ModelCall, call_next: Next, meter: Meter) -> ModelResponse:
    return await meter.guard(call, call_next)


@wraps(MODEL_CALL, "transform")
async def wait_or_shorten(call: ModelCall, call_next: Next, meter: Meter) -> ModelResponse:
    return await meter.persist(call, call_next)


@wraps(TURN, "transform")
async def name_the_reason(turn: Turn, call_next: Callable[[Turn], Awaitable[Outcome]]) -> Outcome:
    try:
        return await call_next(turn)
    except OverCap as refusal:
        return Outcome(status="CANCELLED", reason="spending_cap", error=str(refusal))


@command("usage", zh="查看你今天的用量和剩余额度。", every_agent=True)
async def usage(call: CommandCall, report: Report) -> str:
    """Show what you have used today, and what is left."""
    return await report.answer(call)


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config, verify=Config.unknown_roles)


@hookimpl
def services() -> list[object]:
    return [Calendar, open_ledger, Meter, Report]


@hookimpl
def middleware(config: Config) -> list[object]:
    return [spending, wait_or_shorten, name_the_reason] if any(config.caps()) else [spending]


@hookimpl
def commands() -> list[object]:
    return [usage]
