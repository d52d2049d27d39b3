"""The settings of a plugin that sends requests to addresses which its operator did not choose."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, field_validator

from hubbub.kernel import Settings
from hubbub.plugins.common.addresses import Allowance


def _http_url(url: SecretStr) -> SecretStr:
    parts = urlsplit(url.get_secret_value())
    if not (parts.scheme in ("http", "https") and parts.hostname and parts.port != 0):
        raise ValueError("should start with http:// or https://, as in http://127.0.0.1:8080")
    return url


SecretUrl = Annotated[SecretStr, AfterValidator(_http_url)]


class Reach(Settings):
    allow_private: tuple[str, ...] = ()
    proxy: SecretUrl | None = None
    user_agent: str = Field("Mozilla/5.0 (compatible; Hubbub)", pattern=r"^[!-~][ -~]*[!-~]$")

    @field_validator("allow_private")
    @classmethod
    def _hosts_or_networks(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        Allowance.of(entries)
        return entries
