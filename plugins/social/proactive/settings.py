"""The `[plugins.proactive]` table."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt

from hubbub.kernel import Settings, Setup
from hubbub.schemas import checked_span


class Config(Settings):
    chats: tuple[str, ...] = ()
    quiet_hours: tuple[Annotated[str, AfterValidator(checked_span)], ...] = ("22:00-08:00",)
    max_per_hour: PositiveInt = 2
    max_per_day: int = Field(default=6, ge=1, le=100)
    threshold: float = Field(default=0.6, gt=0, le=1)
    silence_seconds: PositiveFloat = 3 * 3600
    dormant_days: PositiveFloat = 7
    interval_seconds: PositiveFloat = 60

    def faults(self, setup: Setup) -> Iterator[tuple[str, str]]:
        for place, chat in enumerate(self.chats):
            adapter, _, name = chat.partition(":")
            if not name or adapter not in setup.agent.plugins:
                remedy = "with one of the agent's adapters. `hubbub why` shows them."
                yield f"chats[{place}]", f"write {chat!r} as `adapter:chat`, {remedy}"
