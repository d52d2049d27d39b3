"""Running a stored turn again, on a private copy of its agent's brain."""

import dataclasses
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from hubbub.kernel import Agent, Extensions, Isolation, redact
from hubbub.plugins.operations.journal.recording import Recording
from hubbub.plugins.operations.journal.stand_ins import (
    AdmittingTasks,
    AtThatTime,
    Eavesdropper,
    ImpatientModel,
    OnRecord,
    RecordedInference,
    RecordedTools,
    UnwrittenStore,
)
from hubbub.plugins.operations.journal.turn import Asked, ReplayedTurn
from hubbub.schemas import (
    MODEL_CALL,
    TURN,
    Brain,
    Conversations,
    Denied,
    Difference,
    Inclination,
    Inference,
    InputError,
    Model,
    ModelRequest,
    Outcome,
    Prompts,
    Replay,
    Router,
    Run,
    Sandbox,
    Senses,
    Store,
    Suspended,
    Tasks,
    ToolSource,
    TurnArchive,
    TurnRecord,
    Usage,
    well_formed,
)

ERASED = "The chat's earlier messages are read from the store. What has been erased or has expired since is left out."
EXPIRED = "The record does not say which window and tools the model had, so defaults stood in."

_LAYERS: Sequence[Any] = [(TURN, "transform")]


@dataclass(frozen=True)
class Replayer:
    agent: Agent
    archive: TurnArchive
    store: Store
    isolation: Isolation

    async def replay(self, record: TurnRecord, model: str | None, prompts: Prompts | None) -> Replay:
        recording = await Recording.load(self.archive, record)
        if prompts and not (model := model or recording.profile("reply").name):
            raise InputError(f"the turn {record.id} names no model. Name one.")
        turn = ReplayedTurn(recording, self.agent, anew=model is not None)
        instead, layers = self._stand_ins(recording, prompts), [*_LAYERS]
        async with AsyncExitStack() as stack:
            if model is None:
                instead |= {Inference: [RecordedInference(recording)], Model: []}
            else:
                opening = self.isolation.open(self.agent.name, Model, instance=model, instead={Store: instead[Store]})
                instead |= {Model: [ImpatientModel(*await stack.enter_async_context(opening))]}
                layers += [(MODEL_CALL, "transform"), (MODEL_CALL, "guard")]
            brain, extensions = await stack.enter_async_context(self._recorded(turn, instead, layers))
            outcome = await _think(turn, brain, extensions)
        return _report(turn, outcome, model)

    async def preview(self, record: TurnRecord, prompts: Prompts | None, *, stored: bool) -> ModelRequest:
        """A turn that is not stored has the real sections and tools."""
        recording = await Recording.load(self.archive, record)
        turn = ReplayedTurn(recording, self.agent, anew=True)
        instead = self._stand_ins(recording, prompts) | {Inference: [Eavesdropper(recording)], Model: []}
        if stored:
            opening = self._recorded(turn, instead, _LAYERS)
        else:
            real = (Tasks, Inclination, *[Prompts] * (not prompts))
            instead = {kind: stand_ins for kind, stand_ins in instead.items() if kind not in real}
            opening = self.isolation.open(
                self.agent.name, Brain, Extensions, instead=instead, middleware=_LAYERS, sections=True
            )
        async with opening as (brain, extensions):
            try:
                await extensions.through(TURN, turn, brain.think)
            except Asked as asked:
                return asked.request
            except Suspended:
                pass
        raise InputError(f"the turn {record.id} asks no model.")

    def _stand_ins(self, recording: Recording, prompts: Prompts | None) -> dict[type, Sequence[object]]:
        """With `prompts`, the recorded wording is taken out of the recording."""
        if prompts:
            recording.steps.pop("prompt", None)
        return {
            Store: [UnwrittenStore(self.store)],
            Router: [],
            TurnArchive: [self.archive],
            Tasks: [AdmittingTasks()],
            Conversations: [recording.scene.conversations],
            Inclination: [OnRecord()] * ("leaning" in recording.steps),
            Senses: [OnRecord()] * ("attachments" in recording.steps),
            Prompts: [AtThatTime(prompts, recording.record.started)]
            if prompts
            else [OnRecord()] * ("prompt" in recording.steps),
        }

    @asynccontextmanager
    async def _recorded(
        self, turn: ReplayedTurn, instead: Mapping[type, Sequence[object]], layers: Sequence[Any]
    ) -> AsyncIterator[list[Any]]:
        """A brain and its extensions, whose tools and sections come from the record."""
        tools = RecordedTools(turn)
        instead = {**instead, Sandbox: [tools], ToolSource: [tools]}
        async with self.isolation.open(
            self.agent.name, Brain, Extensions, instead=instead, middleware=layers
        ) as opened:
            tools.fixed, sections = opened[1].tools, opened[1].prompt_sections
            sections |= {name: dataclasses.replace(each, function=_nothing) for name, each in sections.items()}
            yield opened


async def _nothing(_: object) -> str:
    """A section's text comes from the record."""
    return ""


async def _think(turn: ReplayedTurn, brain: Brain, extensions: Extensions) -> Outcome | None:
    """None if the record did not reach to the end."""
    try:
        with turn.scope:
            outcome = await extensions.through(TURN, turn, brain.think)
            return replace(outcome, text=well_formed(outcome.text).strip())
    except Denied as denial:
        return Outcome(status="CANCELLED", reason="denied", error=str(denial))
    except Asked:
        return Outcome(status="FAILED", reason="error", error="a model was called outside a model step")
    except Exception as error:
        return Outcome(status="FAILED", reason="error", error=redact(f"{type(error).__name__}: {error}"))
    except Suspended:
        pass
    except BaseExceptionGroup as group:
        if group.split(Suspended)[1]:
            raise
    return None


def _report(turn: ReplayedTurn, outcome: Outcome | None, model: str | None) -> Replay:
    recording, differences = turn.recording, list(turn.differences)
    then = recording.record.outcome
    if not turn.lacking or (recording.cut_short and model is None):
        differences += _missing(turn, model)
    stopped = not then or then.status == "CANCELLED"  # it has no answer to compare
    if then and outcome and not stopped and replace(then, error="") != replace(outcome, error=""):
        detail = "the answer differs" if then.reason == outcome.reason else f"{then.reason} became {outcome.reason}"
        differences.append(Difference(kind="answer", detail=detail, recorded=then.text, replayed=outcome.text))
    return Replay(
        task_id=turn.id,
        model=model,
        identical=not differences,
        differences=tuple(differences),
        notes=tuple(_notes(turn, outcome, differences, model)),
        recorded=_run(then, recording.record.usage),
        replayed=_run(outcome, turn.usage),
    )


def _missing(turn: ReplayedTurn, model: str | None) -> Iterator[Difference]:
    """The outermost steps that the replay never came to. Another model is held only to the tool calls."""
    steps = {path: step for path, step in turn.unvisited.items() if model is None or step.kind == "tool"}
    for path, step in steps.items():
        if not any(path.startswith(f"{other}/") for other in steps):
            given = step.given if step.kind == "tool" else ""
            yield Difference(
                kind="missing", path=path, detail="is in the record, and not in the replay", recorded=given
            )


def _notes(
    turn: ReplayedTurn, outcome: Outcome | None, differences: Sequence[Difference], model: str | None
) -> Iterator[str]:
    recording = turn.recording
    then = recording.record.outcome
    where = f"at {', '.join(sorted(turn.lacking))}" if turn.lacking else "after its last step"
    if recording.cut_short and model is None and (not outcome or not then or then.status == "CANCELLED"):
        why = f"the turn ended there with `{then.reason}`" if then else "the turn has not ended"
        yield f"The record ends {where}: {why}."
    elif not outcome:
        yield f"The replay stopped {where}, for which the record has no result."
    if any(each.kind == "message" and not each.detail.startswith(("system", "tool")) for each in differences):
        yield ERASED
    if len(recording.equipment) < len(recording.calls):
        yield EXPIRED


def _run(outcome: Outcome | None, usage: Usage) -> Run:
    return Run(
        status=outcome.status if outcome else None,
        final_answer=outcome.text if outcome else "",
        termination_reason=outcome.reason if outcome else None,
        error=(outcome.error or None) if outcome else None,
        usage=usage,
    )
