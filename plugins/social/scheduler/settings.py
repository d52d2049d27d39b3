"""The `[plugins.scheduler]` table."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from hubbub.kernel import Settings


class Config(Settings):
    max_per_user: PositiveInt = 20
    min_interval_seconds: PositiveFloat = 300
    max_days_ahead: float = Field(default=1100, gt=0, le=36_500)
    max_characters: PositiveInt = 4000
    missed: Literal["once", "skip"] = "once"
    grace_seconds: float = Field(default=300, ge=30)
    outage_seconds: NonNegativeFloat = 30
