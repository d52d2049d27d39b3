"""The `[plugins.turns]` table."""

from pydantic import PositiveFloat, PositiveInt

from hubbub.kernel import Settings


class Config(Settings):
    max_running: PositiveInt = 256
    max_waiting: PositiveInt = 1000
    keep_days: PositiveFloat = 30
