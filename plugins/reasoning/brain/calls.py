"""One model call, through an outage if need be."""

import itertools
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from hubbub.kernel import Instance, backoff, redact
from hubbub.schemas import (
    Clock,
    Inference,
    ModelError,
    ModelRequest,
    ModelResponse,
    ModelUnavailable,
    Phrase,
    RequestTooLong,
    Turn,
    Value,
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


class Attempt(Value, frozen=True, kw_only=True):
    """A model step's result. A failure is recorded too, so that a resumed turn takes the same path."""

    response: ModelResponse | None = None
    failure: str = ""
    """`model_unavailable`, `request_too_long` or `model_error`."""
    error: str = ""
    retry_after: float = 0.0
    failed_at: float = 0.0


@dataclass
class Caller:
    instance: Instance
    inference: Inference
    clock: Clock

    async def call(self, turn: Turn, request: ModelRequest) -> Attempt:
        """Suspends the turn while the model is away. A failure that it returns is final."""
        patience, since = self.inference.profile(request.stage).outage_seconds, None
        for failures in itertools.count(1):
            attempt = await turn.step(
                "model", Attempt, partial(self._attempt, turn, request), kind="model", durable=False
            )
            if attempt.failure != "model_unavailable":
                break
            since = attempt.failed_at if since is None else since
            waited = attempt.failed_at - since
            pause = max(attempt.retry_after, min(backoff(failures, first=2, most=15), patience - waited))
            if waited >= patience or waited + attempt.retry_after > patience:
                await turn.notify("model", FAILURE_NOTICE, FAILURE_QUIET_SECONDS)
                break
            if waited + attempt.retry_after >= NOTICE_AFTER_SECONDS:
                await turn.notify("model", OUTAGE_NOTICE, patience)
            await turn.sleep("outage", pause)
        if attempt.failure == "model_error":
            await turn.notify("model", FAILURE_NOTICE, FAILURE_QUIET_SECONDS)
        return attempt

    async def _attempt(self, turn: Turn, request: ModelRequest) -> Attempt:
        def draft(text: str, tentative: bool) -> None:
            turn.draft(text, tentative=tentative)

        turn.enter("model")
        try:
            return Attempt(
                response=await self.inference.complete(request, turn=turn, on_draft=draft if turn.streams else None)
            )
        except ModelError as error:
            attempt = Attempt(failure="model_error", error=redact(str(error)), failed_at=self.clock.now())
            if isinstance(error, RequestTooLong):
                return replace(attempt, failure="request_too_long")
            if isinstance(error, ModelUnavailable):
                self.instance.log.warning("the model is unavailable", extra={"turn": turn.id, "error": error})
                return replace(attempt, failure="model_unavailable", retry_after=error.retry_after)
            return attempt
