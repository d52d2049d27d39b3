"""The `survey` plugin: the same questions to each of an agent's models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated

import trio
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from hubbub.contrib.geo.citations import Answer
from hubbub.contrib.geo.inputs import Name, Names
from hubbub.kernel import Extensions, Manifest, Settings, action, hookimpl, redact, suggestion
from hubbub.schemas import (
    MODEL_CALL,
    Action,
    Actions,
    InputError,
    Model,
    ModelCall,
    ModelError,
    ModelMessage,
    ModelProfile,
    ModelRequest,
    ModelResponse,
    Task,
    ToolProtocol,
    well_formed,
)

_Questions = Annotated[
    list[Name],
    Field(min_length=1, max_length=200),
    BeforeValidator(lambda given: [*filter(str.strip, given.splitlines())] if isinstance(given, str) else given),
]


class Config(Settings):
    concurrency: PositiveInt = 4
    """For each model."""
    timeout_seconds: PositiveFloat = 120


@dataclass(frozen=True)
class Answers:
    answers: list[Answer]


@dataclass(frozen=True)
class _Metered:
    """One model, behind the agent's middleware, so that spending caps and guards hold."""

    model: Model
    extensions: Extensions
    task: Task

    @property
    def profile(self) -> ModelProfile:
        return self.model.profile

    async def complete(self, request: ModelRequest, on_text: Callable[[str], None] | None = None) -> ModelResponse:
        call = ModelCall(turn=None, request=request, messages=[self.task.cause], model=self.profile)
        return await self.extensions.through(MODEL_CALL, call, lambda last: self.model.complete(last.request, on_text))


@dataclass(frozen=True)
class Survey(Actions):
    config: Config
    models: Sequence[Model]
    protocol: ToolProtocol
    extensions: Extensions

    def actions(self) -> Sequence[Action]:
        return [action(self.ask)]

    async def ask(self, task: Task, questions: _Questions, models: Names = ()) -> Answers:
        """Put each question to each model, as a stranger would: with no instructions and no documents.

        Args:
            questions: A list, or one a line.
            models: The names of their tables. None: all of the agent's.
        """
        known = {model.profile.name: model for model in self.models}
        if unknown := next((name for name in models if name not in known), None):
            raise InputError(f"the agent has no model `{unknown}`. {suggestion(unknown, known)}")
        slots = {name: trio.Semaphore(self.config.concurrency) for name in models or known}
        answers = [Answer(name, question) for name in slots for question in questions]

        async def fill(at: int, asked: Answer) -> None:
            async with slots[asked.model]:
                answers[at] = await self._answer(_Metered(known[asked.model], self.extensions, task), asked)

        try:
            async with trio.open_nursery() as nursery:
                for each in enumerate(answers):
                    nursery.start_soon(fill, *each)
        except ExceptionGroup as group:  # such as a spending cap
            raise group.exceptions[0] from None
        if all(answer.error for answer in answers):
            raise ModelError(f"no model answered: {answers[0].error if answers else 'the agent has none'}")
        return Answers(answers)

    async def _answer(self, model: Model, asked: Answer) -> Answer:
        request = ModelRequest(messages=(ModelMessage(role="user", content=asked.question),))
        error = f"no answer within {self.config.timeout_seconds:g} s"
        with trio.move_on_after(self.config.timeout_seconds):
            try:
                response = await self.protocol.complete(model, request)
                return Answer(asked.model, asked.question, well_formed(response.message.content))
            except ModelError as failure:
                error = redact(str(failure))
        return Answer(asked.model, asked.question, error=error)


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config)


@hookimpl
def services() -> list[object]:
    return [Survey]
