"""The `[plugins.send_queue]` table."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from hubbub.kernel import Settings
from hubbub.plugins.common.spans import DAY


class Config(Settings):
    min_interval_seconds: NonNegativeFloat = 0.8
    timeout_seconds: PositiveFloat = 30
    max_unknown_attempts: PositiveInt = 3
    max_age_seconds: PositiveFloat = DAY
    keep_days: PositiveFloat = 30
    quote: Literal["auto", "always", "never"] = "auto"
    mention: Literal["auto", "always", "never"] = "auto"
    duplicate_seconds: NonNegativeFloat = 60
    fusion: bool = False
    segments: bool = False
    max_segments: PositiveInt = 4
    typing_characters_per_second: PositiveFloat = 20
    max_typing_seconds: NonNegativeFloat = 4
