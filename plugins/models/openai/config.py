"""The settings of `openai`."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, SecretStr, field_validator, model_validator

from hubbub.kernel import Settings
from hubbub.plugins.models.common import PriceTable
from hubbub.plugins.models.common.pasted import clean_header, clean_key, clean_proxy, clean_url

OPENAI_URL = "https://api.openai.com/v1"
SAMPLING = {"max_tokens", "temperature", "top_p", "frequency_penalty", "presence_penalty", "seed", "stop"}

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def _listed(keys: object) -> object:
    return keys if isinstance(keys, list | tuple) else [keys]


class Config(Settings):
    base_url: Annotated[str, AfterValidator(clean_url)] | None = None
    """By default, OpenAI's."""
    api_key: Annotated[tuple[Annotated[SecretStr, AfterValidator(clean_key)], ...], BeforeValidator(_listed)] = ()
    model: Annotated[str, AfterValidator(str.strip)] = ""
    """The server's name for it."""
    tool_calling: Literal["auto", "native", "text", "json"] = "auto"
    """`auto` finds out what works."""
    vision: bool = False
    """Whether it takes images."""
    prices: PriceTable = Field(default_factory=PriceTable)
    """For a million tokens."""
    context_tokens: int = Field(32768, ge=256)
    """The size of its window."""
    max_tokens: int | None = Field(None, gt=0)
    """The longest answer."""
    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, ge=0, le=1)
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    seed: int | None = None
    stop: tuple[str, ...] | None = None
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    headers: dict[str, Annotated[SecretStr, AfterValidator(clean_header)]] = Field(default_factory=dict)
    proxy: Annotated[SecretStr, AfterValidator(clean_proxy)] | None = None
    timeout_seconds: float = Field(120, gt=0)
    retries: int = Field(2, ge=0)
    outage_seconds: float = Field(600, ge=0)
    """How long a turn waits for it to come back."""

    @field_validator("extra_body")
    @classmethod
    def _leaves_the_conversation_alone(cls, body: dict[str, Any]) -> dict[str, Any]:
        if taken := sorted(body.keys() & {"model", "messages", "tools"}):
            raise ValueError(f"cannot set `{taken[0]}`, which the plugin sends")
        return body

    @field_validator("headers")
    @classmethod
    def _names_are_valid(cls, headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
        for name in headers:
            if not _HEADER_NAME.fullmatch(name):
                raise ValueError(f"{name!r} is not a header name")
        return headers

    @model_validator(mode="after")
    def _leaves_room_for_a_prompt(self) -> Self:
        if self.max_tokens and self.max_tokens >= self.context_tokens:
            raise ValueError(f"`max_tokens` should be less than `context_tokens` ({self.context_tokens})")
        return self
