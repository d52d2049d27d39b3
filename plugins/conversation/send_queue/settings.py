"""The `[plugins.send_queue]` table."""

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from hubbub.kernel import Settings
from hubbub.plugins.conversation.common import DAY


class Config(Settings):
    min_interval_seconds: NonNegativeFloat = 0.8
    timeout_seconds: PositiveFloat = 30
    max_unknown_attempts: PositiveInt = 3
    max_age_seconds: PositiveFloat = DAY
    keep_days: PositiveFloat = 30
