"""The `[plugins.metrics]` table."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Self

from pydantic import Field, HttpUrl, SecretStr, model_validator

from hubbub.kernel import Settings, Setup
from hubbub.plugins.common.serving import Listen, Token
from hubbub.schemas import Dashboard


class Config(Settings):
    listen: Listen | None = None
    """A port of its own. Without one, the dashboard serves the metrics."""
    token: Token | None = None
    """For `/metrics` on that port."""
    otlp_endpoint: HttpUrl | None = None
    """Where to send traces, by OTLP over HTTP, such as http://127.0.0.1:4318."""
    otlp_headers: dict[str, SecretStr] = Field(default_factory=dict)
    service_name: str = "hubbub"
    """What the traces call this process."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.listen is None) != (self.token is None):
            raise ValueError("`listen` and `token` go together. Set both, or neither")
        if self.otlp_endpoint and not (find_spec("opentelemetry") and find_spec("opentelemetry.exporter")):
            raise ValueError('`otlp_endpoint` needs an extra. Run `pip install ".[otel]"` in the checkout')
        return self

    @property
    def traces_url(self) -> str:
        return f"{str(self.otlp_endpoint).rstrip('/').removesuffix('/v1/traces')}/v1/traces"

    @property
    def headers(self) -> dict[str, str]:
        return {name: value.get_secret_value() for name, value in self.otlp_headers.items()}

    def faults(self, setup: Setup) -> Iterator[tuple[str, str]]:
        served = self.listen or any(Dashboard in kinds for kinds in setup.services.values())
        if setup.instance.serving and not served and not self.otlp_endpoint:
            yield "listen", "nothing would serve the metrics. Set `listen` and `token`, or enable `dashboard`."
