"""The `memory` plugin."""

from hubbub.kernel import Manifest, hookimpl
from hubbub.plugins.memory.memory.history import parts as history
from hubbub.plugins.memory.memory.settings import Config


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config, verify=Config.faults)


@hookimpl
def services() -> list[object]:
    return [*history.SERVICES]


@hookimpl
def tools() -> list[object]:
    return [*history.TOOLS]


@hookimpl
def tasks() -> list[object]:
    return [*history.TASKS]
