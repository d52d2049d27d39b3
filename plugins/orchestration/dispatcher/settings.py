"""The `[plugins.dispatcher]` table."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr

from hubbub.plugins.common.reach import Reach


class Config(Reach):
    timeout_seconds: PositiveFloat = 300
    retries: NonNegativeInt = 2
    retry_seconds: PositiveFloat = 1
    max_data_bytes: PositiveInt = 4 * 2**20
    keep_days: PositiveFloat = 30
    callback_secret: SecretStr | None = Field(None, min_length=16)
    callback_attempts: PositiveInt = 10
