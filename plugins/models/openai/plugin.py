"""The `openai` plugin: a model on any OpenAI-compatible server."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager

from hubbub.kernel import Instance, Manifest, hookimpl
from hubbub.plugins.models.openai.config import Config
from hubbub.schemas import Clock, Model


@asynccontextmanager
async def open_model(config: Config, instance: Instance, clock: Clock) -> AsyncIterator[Model]:
    # The SDK takes a second to import, which `hubbub check` should not pay.
    from hubbub.plugins.models.openai.model import OpenAIModel

    async with aclosing(OpenAIModel(config, instance, clock)) as model:
        yield model


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config)


@hookimpl
def services() -> Sequence[Callable[..., AbstractAsyncContextManager[object]]]:
    return [open_model]
