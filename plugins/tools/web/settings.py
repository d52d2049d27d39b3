"""The settings of `web`."""

from urllib.parse import urlsplit

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr, field_validator

from hubbub.kernel import Settings
from hubbub.plugins.tools.web.addresses import Allowance


class Config(Settings):
    allow_private: tuple[str, ...] = ()
    proxy: SecretStr | None = None
    user_agent: str = Field("Mozilla/5.0 (compatible; Hubbub)", pattern=r"^[!-~][ -~]*[!-~]$")
    timeout_seconds: PositiveFloat = 20
    max_bytes: PositiveInt = 5 * 2**20
    max_redirects: NonNegativeInt = 5
    page_characters: int = Field(12_000, ge=100)
    searxng_url: SecretStr | None = None
    max_results: PositiveInt = 6

    @field_validator("allow_private")
    @classmethod
    def _hosts_or_networks(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        Allowance.of(entries)
        return entries

    @field_validator("proxy", "searxng_url")
    @classmethod
    def _http_url(cls, url: SecretStr | None) -> SecretStr | None:
        parts = urlsplit(url.get_secret_value()) if url is not None else None
        if parts and not (parts.scheme in ("http", "https") and parts.hostname and parts.port != 0):
            raise ValueError("should start with http:// or https://, as in http://127.0.0.1:8080")
        return url
