"""The `[plugins.profiles]` table."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from hubbub.kernel import Settings


class Config(Settings):
    update_after: int = Field(default=20, ge=1, le=200)
    min_interval_seconds: NonNegativeFloat = 3600
    half_life_days: PositiveFloat = 30
    max_items: PositiveInt = 6
    interval_seconds: PositiveFloat = 60
