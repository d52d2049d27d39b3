"""The `neo4j` plugin: an `Index` on Neo4j, or on another server that speaks Bolt and Cypher."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.util import find_spec

import trio
from pydantic import Field, PositiveFloat, SecretStr

from hubbub.kernel import Instance, Manifest, Settings, hookimpl
from hubbub.schemas import HubbubError, Index


class Config(Settings):
    url: str = Field("bolt://127.0.0.1:7687", pattern=r"^(bolt|neo4j)(\+s|\+ssc)?://[^@/\s]+/?$")
    user: str = "neo4j"
    password: SecretStr | None = None
    database: str | None = None
    timeout_seconds: PositiveFloat = 30


@asynccontextmanager
async def open_index(config: Config, instance: Instance) -> AsyncIterator[Index]:
    if not find_spec("neo4j"):
        raise HubbubError('The neo4j plugin needs an extra: run `pip install ".[neo4j]"` in the checkout.')
    from hubbub.plugins.storage.neo4j.index import GraphIndex
    from hubbub.plugins.storage.neo4j.server import Server

    login = (config.user, config.password.get_secret_value()) if config.password else None
    server = Server(config.url, login, config.database, config.timeout_seconds, f"[plugins.{instance.name}]")
    try:
        yield GraphIndex(instance.name, instance.id, server)
    finally:
        with trio.CancelScope(shield=True):
            await server.close()


@hookimpl
def manifest() -> Manifest:
    return Manifest(scope="process", config=Config)


@hookimpl
def services() -> list[object]:
    return [open_index]
