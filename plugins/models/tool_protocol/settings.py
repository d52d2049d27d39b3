"""The settings, and a model's quirks from them and from the built-in table."""

import tomllib
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from pydantic import Field, NonNegativeInt

from hubbub.kernel import Settings

Mode = Literal["native", "text", "json"]


class Rule(Settings):
    models: tuple[str, ...] = Field(min_length=1)
    mode: Literal["auto", "native", "text", "json"] | None = None
    system_role: bool | None = None
    starts_in_reasoning: bool | None = None
    guided: bool | None = None
    sparing: bool | None = None


class Config(Settings):
    repairs: NonNegativeInt = 2
    remember_days: float = Field(7, gt=0, allow_inf_nan=False)
    quirks: tuple[Rule, ...] = ()


@dataclass(frozen=True)
class Quirks:
    mode: Mode | Literal["auto"] = "auto"
    """What `tool_calling = "auto"` stands for."""
    system_role: bool = True
    starts_in_reasoning: bool | None = None
    guided: bool = False
    """In `json` mode, it gets one tool at a time, and worked examples."""
    sparing: bool = False
    """It is shown only the tools that a request may need, and is reminded of them."""


def quirks_of(model: str, config: Config) -> Quirks:
    found: dict[str, Any] = {}
    for rule in (*_built_in(), *config.quirks):
        if any(fnmatchcase(model.lower(), pattern.lower()) for pattern in rule.models):
            found |= rule.model_dump(exclude={"models"}, exclude_none=True)
    return Quirks(**found)


@cache
def _built_in() -> tuple[Rule, ...]:
    return Config.model_validate(tomllib.loads((files(__package__) / "quirks.toml").read_text("utf-8"))).quirks
