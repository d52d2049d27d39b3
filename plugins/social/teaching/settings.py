"""The `[plugins.teaching]` table."""

from collections.abc import Iterator
from typing import Literal, get_args

from pydantic import Field, PositiveInt

from hubbub.kernel import Settings, Setup

ROLE = "teacher"

Part = Literal["names", "description", "voice", "examples", "lore"]


class Config(Settings):
    parts: tuple[Part, ...] = Field(default=get_args(Part), min_length=1)
    max_characters: PositiveInt = 6000
    max_patches: PositiveInt = 200

    def faults(self, setup: Setup) -> Iterator[tuple[str, str]]:
        if not setup.agent.members.get(ROLE):
            yield "", f'`teaching` has no teachers. Name them in [roles], as in {ROLE} = ["onebot:10001"].'
