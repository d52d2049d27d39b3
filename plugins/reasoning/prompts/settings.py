"""The `[plugins.prompts]` table."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import Field, JsonValue, NonNegativeFloat, NonNegativeInt, field_validator

from hubbub.kernel import Instance, Settings, Setup, suggestion

SHIPPED = Path(__file__).with_name("characters")


class Config(Settings):
    dir: str | None = None
    character: str | None = None
    environment: str = ""
    variants: dict[Annotated[str, Field(pattern=r"^[\w-]+$")], NonNegativeFloat] = Field(default_factory=dict)
    values: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], JsonValue] = Field(default_factory=dict)
    country: str = ""
    platform_rules: dict[str, str] = Field(default_factory=dict)
    lore_messages: NonNegativeInt = 4
    lore_characters: NonNegativeInt = 2000

    @field_validator("variants")
    @classmethod
    def _some_weight(cls, variants: dict[str, float]) -> dict[str, float]:
        if variants and not any(variants.values()):
            raise ValueError("one variant needs a weight above 0")
        return variants

    @field_validator("country")
    @classmethod
    def _has_holidays(cls, code: str) -> str:
        if code:
            from hubbub.plugins.reasoning.prompts.calendars import check_country

            check_country(code)
        return code

    def folder(self, instance: Instance) -> Path | None:
        """With no config file, a `prompts` folder that happens to be there is someone else's."""
        name = self.dir or (instance.config_file and "prompts")
        return instance.folder / os.path.expanduser(name) if name else None

    def character_file(self, instance: Instance) -> Path | None:
        if not self.character:
            return None
        own = instance.folder / os.path.expanduser(self.character)
        return own if own.is_file() else _shipped().get(self.character.lower(), own)

    def faults(self, setup: Setup) -> Iterator[tuple[str, str]]:
        if self.dir and (folder := self.folder(setup.instance)) and not folder.is_dir():
            yield "dir", f"there is no folder {folder}."
        if (file := self.character_file(setup.instance)) and not file.is_file():
            yield "character", f"there is no file {file}. Or name one that ships: {', '.join(_shipped())}."
        adapters = [*setup.agent.plugins, "console", "library"]
        for name in self.platform_rules.keys() - adapters:
            yield f"platform_rules.{name}", f"the agent has no adapter `{name}`. {suggestion(name, adapters)}"


def _shipped() -> dict[str, Path]:
    return {file.stem: file for file in sorted(SHIPPED.glob("*.toml"))}
