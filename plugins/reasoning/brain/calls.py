"""One model call, through an outage if need be."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from zlib import crc32

from msgspec.structs import replace

from hubbub.kernel import Instance, backoff, redact
from hubbub.plugins.reasoning.brain.catalog import Catalog
from hubbub.plugins.reasoning.brain.limits import Stalled
from hubbub.schemas import (
    Clock,
    Equipment,
    Inference,
    MalformedOutput,
    ModelError,
    ModelRequest,
    ModelResponse,
    ModelUnavailable,
    Phrase,
    RequestTooLong,
    Stance,
    Turn,
    TurnArchive,
    Value,
    well_formed,
)

NOTICE_AFTER_SECONDS = 15
OUTAGE_NOTICE = Phrase(
    "I can't reach my model right now. I'll answer if it comes back soon.",
    "暂时连不上模型，如果它很快恢复，我会接着回答。",
)
FAILURE_NOTICE = Phrase(
    "I can't use my model. My operator will find the reason in the log.", "模型暂时用不了，管理员可以在日志里看到原因。"
)
FAILURE_QUIET_SECONDS = 300
_FAILURES = {
    ModelUnavailable: "model_unavailable",
    RequestTooLong: "request_too_long",
    MalformedOutput: "malformed_output",
    Stalled: "heartbeat_timeout",
}


class Attempt(Value, frozen=True, kw_only=True):
    """A model step's result. A failure is recorded too, so that a resumed turn takes the same path."""

    response: ModelResponse | None = None
    failure: str = ""
    """`model_unavailable`, `request_too_long`, `malformed_output`, `heartbeat_timeout` or `model_error`."""
    error: str = ""
    rejected: str = ""
    """With `malformed_output`, what the model wrote."""
    retry_after: float = 0.0
    failed_at: float = 0.0
    stage: str = ""
    modes: Mapping[str, float] | None = None
    temperature: float | None = None
    equipment: str = ""
    """Its checksum in the `TurnArchive`."""


@dataclass
class Caller:
    instance: Instance
    inference: Inference
    catalog: Catalog
    archive: TurnArchive | None
    clock: Clock

    async def call(
        self, turn: Turn, request: ModelRequest, stance: Stance | None, tidy: Callable[[str], str]
    ) -> Attempt:
        """Suspends the turn while the model is away. A failure that it returns is final."""
        own, since = turn.messages[-1].outage_seconds, None
        patience = self.inference.profile(request.stage).outage_seconds if own is None else own
        notify = turn.notify if own is None else _keep_quiet
        act = partial(self._attempt, turn, request, stance, tidy)
        for failures in itertools.count(1):
            attempt = await turn.step("model", Attempt, act, kind="model", durable=False, given=digest(request))
            if attempt.failure != "model_unavailable":
                break
            since = attempt.failed_at if since is None else since
            waited = attempt.failed_at - since
            pause = max(attempt.retry_after, min(backoff(failures, first=2, most=15), patience - waited))
            if waited >= patience or waited + attempt.retry_after > patience:
                await notify("model", FAILURE_NOTICE, FAILURE_QUIET_SECONDS)
                break
            if waited + attempt.retry_after >= NOTICE_AFTER_SECONDS:
                await notify("model", OUTAGE_NOTICE, patience)
            await turn.sleep("outage", pause)
        if attempt.failure == "model_error":
            await notify("model", FAILURE_NOTICE, FAILURE_QUIET_SECONDS)
        return attempt

    async def _attempt(
        self, turn: Turn, request: ModelRequest, stance: Stance | None, tidy: Callable[[str], str]
    ) -> Attempt:
        def draft(text: str, tentative: bool) -> None:
            turn.draft(tidy(text), tentative=tentative)

        turn.enter("model")
        shown = turn.streams and request.stage == "reply" and request.output_schema is None
        attempt = Attempt(
            stage=request.stage,
            modes=stance.weights if stance else None,
            temperature=request.temperature,
            equipment=await self._equipment(turn, request.stage),
        )
        try:
            return replace(
                attempt, response=await self.inference.complete(request, turn=turn, on_draft=draft if shown else None)
            )
        except ModelError as error:
            failure = next((word for kind, word in _FAILURES.items() if isinstance(error, kind)), "model_error")
            attempt = replace(attempt, failure=failure, error=redact(str(error)), failed_at=self.clock.now())
            if isinstance(error, ModelUnavailable):
                self.instance.log.warning("the model is unavailable", extra={"turn": turn.id, "error": error})
                return replace(attempt, retry_after=error.retry_after)
            return replace(attempt, rejected=well_formed(error.text)) if isinstance(error, MalformedOutput) else attempt

    async def _equipment(self, turn: Turn, stage: str) -> str:
        """Kept so that a replay needs neither the model nor the tools' servers."""
        if not self.archive:
            return ""
        profile = self.inference.profile(stage)
        tools = await self.catalog.offered(turn.messages) if profile.tools else ()
        equipment = Equipment(
            profile=profile,
            tools=tuple(tool.spec for tool in tools),
            unlisted=tuple(tool.spec.name for tool in tools if not tool.listed),
            fixed=tuple(self.catalog.extensions.tools),
        )
        return self.archive.keep(turn.batch, equipment)


async def _keep_quiet(topic: str, text: str | Phrase, quiet_seconds: float) -> None:
    pass


def digest(request: ModelRequest) -> str:
    """A word for each message: the first letter of its role, and a checksum. The prompt itself is never stored."""
    return " ".join(
        f"{message.role[0]}{crc32(message.content.encode(errors='replace')):08x}" for message in request.messages
    )
