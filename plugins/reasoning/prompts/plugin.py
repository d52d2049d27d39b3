"""The `prompts` plugin."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

from hubbub.kernel import Agent, Instance, Manifest, hookimpl
from hubbub.plugins.reasoning.prompts.character import Cast
from hubbub.plugins.reasoning.prompts.composer import Composer
from hubbub.plugins.reasoning.prompts.folder import Folder
from hubbub.plugins.reasoning.prompts.page import PromptsPage
from hubbub.plugins.reasoning.prompts.settings import Config
from hubbub.plugins.reasoning.prompts.variables import Variables
from hubbub.plugins.reasoning.prompts.versions import Versions, open_versions
from hubbub.schemas import InputError, Persona, Tutor

NAMES_SECONDS = 2


@asynccontextmanager
async def open_cast(
    config: Config, instance: Instance, agent: Agent, versions: Versions, tutor: Tutor | None
) -> AsyncIterator[Cast]:
    """The agent has its names before the first message. Only a character that never was good stops it."""
    cast, names = Cast(config, instance, agent, versions, tutor), agent.names
    try:
        await cast.current()
        if cast.file and not cast.file.versions:
            raise InputError(cast.file.fault)
        yield cast
    finally:
        agent.answer_to(names)  # the next config may have another character


@asynccontextmanager
async def as_persona(cast: Cast) -> AsyncIterator[Persona]:
    yield cast


async def watch(folder: Folder, cast: Cast) -> None:
    """A new name must be known before any turn, since it decides who gets one."""
    await folder.refresh()
    while cast.is_set:
        await trio.sleep(NAMES_SECONDS)
        await cast.current()


@hookimpl
def manifest() -> Manifest:
    return Manifest(config=Config, verify=Config.faults)


@hookimpl
def services() -> list[object]:
    return [open_versions, Variables, Folder, open_cast, as_persona, Composer, PromptsPage]


@hookimpl
def tasks() -> list[object]:
    return [watch]
