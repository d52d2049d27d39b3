"""The `[plugins.tasks]` table."""

from pydantic import PositiveFloat, PositiveInt

from hubbub.kernel import Settings


class Config(Settings):
    max_depth: PositiveInt = 3
    max_open_per_sender: PositiveInt = 20
    max_running_per_chat: PositiveInt = 3
    max_attempts: PositiveInt = 3
    retry_seconds: PositiveFloat = 30
    keep_days: PositiveFloat = 30
