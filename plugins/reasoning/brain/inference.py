"""The way to a model: the router picks it, the tool protocol speaks to it, and middleware sees each request."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import trio
from msgspec.structs import replace

from hubbub.kernel import Extensions, Setup
from hubbub.plugins.reasoning.brain.limits import Stalled
from hubbub.plugins.reasoning.brain.native import NativeProtocol
from hubbub.plugins.reasoning.brain.settings import Config
from hubbub.schemas import (
    MODEL_CALL,
    AttachmentError,
    Attachments,
    Bus,
    Clock,
    Image,
    Inference,
    Message,
    Model,
    ModelCall,
    ModelCalled,
    ModelMessage,
    ModelProfile,
    ModelRequest,
    ModelResponse,
    OnDraft,
    Router,
    SelfNaming,
    ToolProtocol,
    Turn,
    Usage,
)


@dataclass(frozen=True)
class _Watched:
    """A model whose every call passes the middleware, and counts against its turn."""

    model: Model
    extensions: Extensions
    turn: Turn | None
    messages: Sequence[Message]
    patience: float
    attachments: Attachments | None
    bus: Bus

    @property
    def profile(self) -> ModelProfile:
        return self.model.profile

    async def complete(self, request: ModelRequest, on_text: Callable[[str], None] | None = None) -> ModelResponse:
        call = ModelCall(turn=self.turn, request=request, messages=self.messages, model=self.profile)
        return await self.extensions.through(MODEL_CALL, call, partial(self._announced, on_text))

    async def _announced(self, on_text: Callable[[str], None] | None, call: ModelCall) -> ModelResponse:
        began = trio.current_time()
        try:
            response = await self._send(on_text, call)
        except Exception as error:
            self._announce(call, began, Usage(), type(error).__name__)
            raise
        usage = replace(response.usage, cost=self.profile.prices.of(response.usage))
        self._announce(call, began, usage, "")
        if self.turn:
            self.turn.spend(usage)
        return response

    def _announce(self, call: ModelCall, began: float, usage: Usage, error: str) -> None:
        event = ModelCalled(
            correlation_id=self.turn.id if self.turn else "",
            agent=self.extensions.agent.id,
            model=self.profile.name,
            stage=call.request.stage,
            seconds=trio.current_time() - began,
            usage=usage,
            error=error,
        )
        self.bus.emit(f"model.{event.agent}.{'failed' if error else 'ok'}", event)

    async def _send(self, on_text: Callable[[str], None] | None, call: ModelCall) -> ModelResponse:
        def alive(piece: str) -> None:
            heartbeat.relative_deadline = patience
            if piece and on_text:
                on_text(piece)

        request, patience = call.request, math.inf if self.profile.times_out else self.patience
        if any(message.images for message in request.messages):
            request = replace(request, messages=tuple([await self._illustrated(each) for each in request.messages]))
        with trio.move_on_after(patience) as heartbeat:
            return await self.model.complete(request, alive)
        remedy = "If it is that slow, raise the brain's `heartbeat_timeout_seconds`."
        raise Stalled(f"`{self.profile.name}` gave no sign of life for {self.patience:g} s. {remedy}")

    async def _illustrated(self, message: ModelMessage) -> ModelMessage:
        """Without the images that this model cannot see, or that have been erased."""
        images = []
        for picture in message.images if self.profile.vision else ():
            with suppress(AttachmentError):
                if picture.data:
                    images.append(picture)
                elif self.attachments and self.messages:
                    data = await self.attachments.read(Image(hash=picture.hash), self.messages[-1])
                    images.append(replace(picture, data=data))
        return replace(message, images=tuple(images))


class RoutedInference(Inference):
    def __init__(
        self,
        models: Sequence[Model],
        router: Router | None,
        protocol: ToolProtocol | None,
        extensions: Extensions,
        clock: Clock,
        config: Config,
        attachments: Attachments | None,
        bus: Bus,
    ) -> None:
        self._patience, self._attachments, self._bus = config.heartbeat_timeout_seconds, attachments, bus
        self._models, self._router, self._extensions = models, router, extensions
        self._protocol = protocol or NativeProtocol(clock)

    def profile(self, stage: str = "reply") -> ModelProfile:
        return self._router.profile(stage) if self._router else self._models[0].profile

    async def complete(
        self,
        request: ModelRequest,
        *,
        turn: Turn | None = None,
        messages: Sequence[Message] = (),
        on_draft: OnDraft | None = None,
    ) -> ModelResponse:
        async def call(model: Model) -> ModelResponse:
            if not model.profile.model and isinstance(model, SelfNaming):
                await model.find_name()
            causes = turn.messages if turn else messages
            watched = _Watched(model, self._extensions, turn, causes, self._patience, self._attachments, self._bus)
            return await self._protocol.complete(watched, request, on_draft)

        return await (self._router.route(request.stage, call) if self._router else call(self._models[0]))


def check_models(setup: Setup) -> Iterator[tuple[str, str]]:
    models = [f"`{name}`" for name, kinds in setup.services.items() if Model in kinds]
    if not models:
        yield "", "`brain` needs a model, and none of this agent's plugins provides one. Add one: see docs/models.md."
    elif len(models) > 1 and not any(Router in kinds for kinds in setup.services.values()):
        yield "", f"{' and '.join(models)} each provide a Model. Keep one of them, or add `router` to choose."
