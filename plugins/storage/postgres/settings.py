"""The settings of `postgres`."""

from urllib.parse import unquote, urlsplit

from pydantic import Field, PositiveFloat, SecretStr, field_validator

from hubbub.kernel import Settings


class Config(Settings):
    url: SecretStr
    db_schema: str = Field("hubbub", pattern=r"^[a-z_][a-z0-9_]{0,62}$")
    pool_size: int = Field(8, ge=2, le=100)
    wait_seconds: PositiveFloat = 30
    lease_seconds: float = Field(8, ge=3)
    drain_seconds: float = Field(10, ge=0, le=300)

    @field_validator("url")
    @classmethod
    def _libpq_url(cls, url: SecretStr) -> SecretStr:
        if not url.get_secret_value().startswith(("postgresql://", "postgres://")):
            raise ValueError("should be a URL such as postgresql://hubbub:PASSWORD@127.0.0.1/hubbub")
        return url

    @property
    def place(self) -> str:
        """For messages, so without the login."""
        parts = urlsplit(f"//{self.url.get_secret_value().partition('://')[2].rpartition('@')[2]}")
        return f"PostgreSQL at {unquote(parts.netloc + parts.path) or 'its default socket'}"
