"""The `local` plugin: its settings, and the life of its worker."""

import os
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import cache
from importlib.util import find_spec
from subprocess import PIPE
from typing import Literal, Self

import trio
from pydantic import Field, model_validator

from hubbub.kernel import Instance, Manifest, Settings, hookimpl
from hubbub.plugins.models.common import PriceTable
from hubbub.plugins.models.local.model import LocalModel
from hubbub.plugins.models.local.protocol import Setup
from hubbub.schemas import HubbubError, Model, ModelProfile

TRIAL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

_WORKER = (sys.executable, "-P", "-m", "hubbub.plugins.models.local.worker")
_QUIET = {"RUST_LOG": "off", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_VERBOSITY": "error"}


class Config(Settings):
    model: str = Field(TRIAL_MODEL, min_length=1)
    quantisation: str = "Q8_0"
    context_tokens: int = Field(1024, ge=256)
    max_tokens: int = Field(192, gt=0)
    temperature: float = Field(0.2, ge=0)
    tools: bool | None = None
    tool_calling: Literal["auto", "native", "text", "json"] | None = None
    prices: PriceTable = Field(default_factory=PriceTable)
    timeout_seconds: float = Field(300, gt=0)

    @model_validator(mode="after")
    def _leaves_room_for_a_prompt(self) -> Self:
        if self.max_tokens >= self.context_tokens:
            raise ValueError(f"`max_tokens` should be less than `context_tokens` ({self.context_tokens})")
        return self


@asynccontextmanager
async def open_model(config: Config, instance: Instance, nursery: trio.Nursery) -> AsyncIterator[Model]:
    profile = ModelProfile(
        context_tokens=config.context_tokens,
        answer_tokens=config.max_tokens,
        tools=bool(config.tool_calling) if config.tools is None else config.tools,
        times_out=True,
        name=instance.name,
        model=config.model,
        tool_calling=config.tool_calling or "auto",
        prices=config.prices.prices(),
    )
    settings = config.model_dump(exclude={"tools", "tool_calling", "prices"})
    setup = Setup(table=f"[plugins.{instance.name}]", folder=str(instance.folder), tools=profile.tools, **settings)
    model = LocalModel(setup, profile)

    async def serve_once_wanted() -> None:
        await model.wanted.wait()
        try:
            await _serve(model, config, instance)
        except HubbubError as error:  # a restart would take the caller down too, again and again
            model.refuse(str(error))

    try:
        if instance.lazy:
            nursery.start_soon(serve_once_wanted)
        else:
            await nursery.start(_serve, model, config, instance)
        yield model
    finally:
        nursery.cancel_scope.cancel()


async def _serve(
    model: LocalModel, config: Config, instance: Instance, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED
) -> None:
    if not (find_spec("mistralrs") and find_spec("huggingface_hub")):
        raise HubbubError(
            'The local model needs an extra: run `pip install ".[local]"` in the checkout. '
            "Or set OPENAI_API_KEY, or OPENAI_BASE_URL, to use a model on a server."
        )
    if config.model == TRIAL_MODEL:
        _say_it_is_a_trial()
    # In a session of its own, since a Ctrl-C in the terminal may mean only "stop this turn".
    worker = await trio.lowlevel.open_process(
        _WORKER, stdin=PIPE, stdout=PIPE, env={**os.environ, **instance.env, **_QUIET}, start_new_session=True
    )
    try:
        await model.run(worker, task_status)
    finally:
        worker.kill()
        with trio.CancelScope(shield=True):
            await worker.wait()


@cache
def _say_it_is_a_trial() -> None:
    print(
        f"Warning: {TRIAL_MODEL} is a small trial model, and is often wrong. To switch, set OPENAI_API_KEY "
        "(and OPENAI_BASE_URL for another server), or name a model in plugins.toml: see docs/models.md.",
        file=sys.stderr,
        flush=True,
    )


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config)


@hookimpl
def services() -> Sequence[Callable[..., AbstractAsyncContextManager[object]]]:
    return [open_model]
