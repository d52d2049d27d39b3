"""One model call, through an outage if need be."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from hubbub.kernel import Extensions, Instance, backoff, redact
from hubbub.plugins.reasoning.brain.markup import visible
from hubbub.schemas import (
    MODEL_CALL,
    Clock,
    Model,
    ModelCall,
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
DRAFT_SECONDS = 0.03  # each draft scans the whole text, so a fast stream is sampled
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
    model: Model
    extensions: Extensions
    clock: Clock

    def __post_init__(self) -> None:
        # Some chat templates open the reasoning block themselves, and only its closing tag gives it away.
        # Until a whole answer has shown that this model's does not, what it streams is tentative.
        self._starts_in_reasoning: bool | None = None

    async def call(self, turn: Turn, request: ModelRequest) -> Attempt:
        """Suspends the turn while the model is away. A failure that it returns is final."""
        patience, since = self.model.profile.outage_seconds, None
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
        async def complete(call: ModelCall) -> ModelResponse:
            response = await self.model.complete(call.request, self._streamer(turn))
            turn.spend(response.usage)
            content, began_inside = visible(response.message.content)
            if response.message.content and not response.truncated:
                self._starts_in_reasoning = began_inside or bool(self._starts_in_reasoning)
            return replace(response, message=replace(response.message, content=content))

        turn.enter("model")
        try:
            call = ModelCall(turn=turn, request=request, messages=turn.messages)
            return Attempt(response=await self.extensions.through(MODEL_CALL, call, complete))
        except ModelError as error:
            attempt = Attempt(failure="model_error", error=redact(str(error)), failed_at=self.clock.now())
            if isinstance(error, RequestTooLong):
                return replace(attempt, failure="request_too_long")
            if isinstance(error, ModelUnavailable):
                self.instance.log.warning("the model is unavailable", extra={"turn": turn.id, "error": error})
                return replace(attempt, failure="model_unavailable", retry_after=error.retry_after)
            return attempt

    def _streamer(self, turn: Turn) -> Callable[[str], None]:
        pieces: list[str] = []
        next_draft = 0.0

        def on_text(piece: str) -> None:
            nonlocal next_draft
            pieces.append(piece)
            if (now := self.clock.now()) >= next_draft:
                next_draft = now + DRAFT_SECONDS
                text, began_inside = visible("".join(pieces), finished=False)
                if began_inside or not self._starts_in_reasoning:
                    turn.draft(text, tentative=not began_inside and self._starts_in_reasoning is None)

        return on_text
