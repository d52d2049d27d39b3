"""The settings of `web`."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from hubbub.plugins.common.reach import Reach, SecretUrl


class Config(Reach):
    timeout_seconds: PositiveFloat = 20
    max_bytes: PositiveInt = 5 * 2**20
    max_redirects: NonNegativeInt = 5
    page_characters: int = Field(12_000, ge=100)
    searxng_url: SecretUrl | None = None
    max_results: PositiveInt = 6
