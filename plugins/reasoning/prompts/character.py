"""The character: its file, what it was taught, and the names that the agent answers to."""

import math
import re
import tomllib
from copy import copy
from functools import lru_cache
from typing import Annotated, Any

import pydantic
import trio

from hubbub.kernel import Agent, Instance, Settings, suggestion
from hubbub.plugins.reasoning.prompts.files import Watched
from hubbub.plugins.reasoning.prompts.folder import LOOK_SECONDS
from hubbub.plugins.reasoning.prompts.settings import Config
from hubbub.plugins.reasoning.prompts.versions import Versions
from hubbub.schemas import Character, Example, InputError, Lore, Tutor

MAX_CHARACTERS = 50_000  # of what every prompt holds


def _cut_at(marks: str) -> pydantic.BeforeValidator:
    """For a list that was written as one text."""
    return pydantic.BeforeValidator(
        lambda given: [*filter(str.strip, re.split(f"[{marks}]", given))] if isinstance(given, str) else given
    )


_Text = Annotated[str, pydantic.StringConstraints(strip_whitespace=True, min_length=1)]
_Lines = Annotated[tuple[_Text, ...], _cut_at("\n")]
_Words = Annotated[tuple[_Text, ...], _cut_at("\n,，、")]


class _Example(Settings):
    user: _Text
    reply: _Text


class _Lore(Settings):
    keywords: Annotated[_Words, pydantic.Field(min_length=1)]
    text: _Text


class _File(Settings):
    names: _Words = ()
    description: str = ""
    voice: _Lines = ()
    examples: tuple[_Example, ...] = ()
    lore: tuple[_Lore, ...] = ()


@lru_cache(maxsize=16)
def parse(name: str, text: str) -> Character:
    try:
        file = _File.model_validate(tomllib.loads(text))
    except pydantic.ValidationError as error:
        raise InputError(f"{name}: {' '.join(map(_worded, error.errors()))}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}: {error}.") from None
    if len(file.model_dump_json(exclude={"lore"})) > MAX_CHARACTERS:
        raise InputError(f"{name}: it has more than {MAX_CHARACTERS:,} characters. Move some into `lore`.")
    return Character(
        names=file.names,
        description=file.description.strip(),
        voice=file.voice,
        examples=tuple(Example(user=each.user, reply=each.reply) for each in file.examples),
        lore=tuple(Lore(keywords=each.keywords, text=each.text) for each in file.lore),
    )


def _worded(fault: Any) -> str:
    keys = fault["loc"]
    path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")
    if fault["type"] != "extra_forbidden":
        return f"`{path}`: {fault['msg']}."
    model = _File if len(keys) == 1 else _Lore if keys[0] == "lore" else _Example
    return f"`{path}` is no key of a character. {suggestion(keys[-1], model.model_fields)}"


class Cast:
    def __init__(
        self, config: Config, instance: Instance, agent: Agent, versions: Versions, tutor: Tutor | None
    ) -> None:
        path = config.character_file(instance)
        self.file = Watched(config.character, path, parse, instance.log) if config.character and path else None
        self.is_set = bool(self.file or tutor)
        self._agent, self._names, self._versions, self._tutor = agent, agent.names, versions, tutor
        self._next_look = -math.inf

    def trying(self, draft: Watched) -> "Cast":
        """A copy that plays a draft, and renames nobody."""
        other = copy(self)
        other.file, other._agent, other._next_look = draft, copy(self._agent), math.inf
        return other

    async def character(self) -> Character:
        return (await self.current())[0]

    async def current(self) -> tuple[Character, dict[str, int]]:
        """With the versions of its sources."""
        character, sources = Character(), {}
        if self.file:
            if trio.current_time() >= self._next_look:
                await self.file.refresh(self._versions)
                self._next_look = trio.current_time() + LOOK_SECONDS
            for version in self.file.versions[:1]:
                character, sources[self.file.name] = parse(self.file.name, version.text), version.number
        if self._tutor:
            character, taught = await self._tutor.amend(character)
            sources |= {"teaching": taught} if taught else {}
        self._agent.answer_to([*character.names, *self._names])
        return character, sources
