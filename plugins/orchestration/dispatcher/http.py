"""The `dispatcher_http` plugin: tasks and agents over HTTP."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pydantic import PositiveInt

from hubbub.kernel import Instance, Manifest, Settings, hookimpl
from hubbub.plugins.common.serving import Listen, Token, serving
from hubbub.schemas import Dispatcher, Registry


class Config(Settings):
    listen: Listen
    token: Token
    max_body_bytes: PositiveInt = 8 * 2**20


@asynccontextmanager
async def serve(config: Config, instance: Instance, dispatcher: Dispatcher, registry: Registry) -> AsyncIterator[None]:
    if not instance.serving:  # the port belongs to the running bot, or to the gateway
        yield
        return
    from hubbub.plugins.orchestration.dispatcher.api import Api

    api = Api(config.token.get_secret_value(), config.max_body_bytes, dispatcher, registry)
    async with serving(api.app(), config.listen, instance):
        yield


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config, gateway=True, fallbacks={Dispatcher: ("dispatcher", lambda _: {})})


@hookimpl
def services() -> list[object]:
    return [serve]
