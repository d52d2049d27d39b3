"""What a replayed brain gets in place of the services that reach the world."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NoReturn

from msgspec.structs import replace

from hubbub.plugins.operations.journal.recording import Recording
from hubbub.plugins.operations.journal.turn import Asked, ReplayedTurn
from hubbub.schemas import (
    Batch,
    Denied,
    Difference,
    Impression,
    Message,
    Model,
    ModelError,
    ModelProfile,
    ModelRequest,
    ModelResponse,
    Namespace,
    Occasion,
    Prompts,
    Store,
    Tool,
    ToolRequest,
    Wording,
)


@dataclass(frozen=True)
class UnwrittenStore:
    """Reads the real store, and drops every write."""

    _store: Store

    def __getattr__(self, name: str) -> Any:
        if name not in ("get", "scan", "due", "read", "keys"):
            raise AttributeError(name)
        return getattr(self._store, name)

    async def open(self, namespace: Namespace) -> None:
        pass

    async def commit(self, batch: Batch, *, durable: bool = True) -> int:
        return 1

    async def commit_each(self, batches: Sequence[Batch]) -> list[int | None]:
        return [1] * len(batches)

    async def erase(self, collection: object, prefix: object, user: str) -> int:
        return 0


@dataclass(frozen=True)
class RecordedInference:
    _recording: Recording

    def profile(self, stage: str = "reply") -> ModelProfile:
        return self._recording.profile(stage)

    async def complete(self, request: ModelRequest, **_: object) -> NoReturn:
        raise Asked(request)


class Eavesdropper(RecordedInference):
    """Waits for the turn's own first request. A summary that would come before it is left out."""

    async def complete(self, request: ModelRequest, **_: object) -> NoReturn:
        raise ModelError("a preview asks no model") if request.stage == "summary" else Asked(request)


@dataclass(frozen=True)
class ImpatientModel:
    """A replay does not sleep, so it cannot sit out an outage."""

    _model: Model

    @property
    def profile(self) -> ModelProfile:
        return replace(self._model.profile, outage_seconds=0)

    async def complete(self, request: ModelRequest, on_text: Callable[[str], None] | None = None) -> ModelResponse:
        return await self._model.complete(request, on_text)


class OnRecord:
    """An `Inclination`, `Prompts` or `Senses` that only has to be there: the record has what the real one gave."""

    def notices(self, *_: object) -> bool:
        return True

    async def take_in(self, *_: object) -> Impression:
        return Impression()

    async def in_use(self) -> bool:
        return True


@dataclass(frozen=True)
class AtThatTime:
    """Today's prompts, on the clock of a recorded turn."""

    _prompts: Prompts
    _time: float

    async def in_use(self) -> bool:
        return await self._prompts.in_use()

    async def compose(self, occasion: Occasion) -> Wording:
        return await self._prompts.compose(dataclasses.replace(occasion, now=self._time))


class AdmittingTasks:
    """A task has ended by the time of its replay, which must not count against its turn."""

    async def may_run(self, message: Message) -> bool:
        return True


class RecordedTools:
    """The `ToolSource` and the `Sandbox`: what was on offer for the coming model step, as the plugins now have it."""

    def __init__(self, turn: ReplayedTurn) -> None:
        self._turn = turn
        self.fixed: Mapping[str, Tool] = {}

    async def tools(self) -> Sequence[Tool]:
        return self.offered((), ())

    def offered(self, tools: Sequence[Tool], messages: Sequence[Message]) -> Sequence[Tool]:
        if not self._turn.recording.equipment:
            return list(self.fixed.values())
        then, offer = self._turn.equipment(), []
        for spec in then.tools:
            if spec.name not in then.fixed:
                offer.append(Tool(spec=spec, validate=dict, run=_refuse, listed=spec.name not in then.unlisted))
            elif tool := self.fixed.get(spec.name):
                offer.append(tool)
                if tool.spec != spec:
                    self._differ(f"the tool {spec.name} has changed", spec.description, tool.spec.description)
            else:
                self._differ(f"the tool {spec.name} is gone")
        for name in (name for name in self.fixed if name not in then.fixed):
            offer.append(self.fixed[name])
            self._differ(f"the tool {name} is new")
        return offer

    def _differ(self, detail: str, recorded: str = "", replayed: str = "") -> None:
        self._turn.differ(Difference(kind="tools", detail=detail, recorded=recorded, replayed=replayed))

    async def permission(self, request: ToolRequest) -> Literal["deny"]:
        return "deny"

    async def authorize(self, request: ToolRequest) -> None:
        await _refuse()


async def _refuse(*_: object) -> NoReturn:
    raise Denied("no tool runs in a replay")
