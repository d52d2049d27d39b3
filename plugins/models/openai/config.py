"""The settings, and how values are read as people paste them."""

import ipaddress
import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import SplitResult, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, SecretStr, field_validator, model_validator

from hubbub.kernel import Settings
from hubbub.plugins.models.common import PriceTable

OPENAI_URL = "https://api.openai.com/v1"
SAMPLING = {"max_tokens", "temperature", "top_p", "frequency_penalty", "presence_penalty", "seed", "stop"}

_PADDING = " \t\r\n\u00a0\u3000\u200b\ufeff"
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def clean_key(key: SecretStr) -> SecretStr:
    text = key.get_secret_value().strip(_PADDING).removeprefix("Bearer ").strip(_PADDING)
    if stray := re.search(r"[^!-~]", text):
        raise ValueError(f"has a space or a non-ASCII character at position {stray.start() + 1}. Copy the key again")
    return SecretStr(text)


def _listed(keys: object) -> object:
    return keys if isinstance(keys, list | tuple) else [keys]


def clean_proxy(proxy: SecretStr) -> SecretStr:
    text = proxy.get_secret_value().strip(_PADDING)
    if text:
        text = text if "://" in text else f"http://{text}"
        _split(text, ("http", "https", "socks5", "socks5h"), "http://127.0.0.1:7890")
    return SecretStr(text)


def _clean_url(given: str) -> str:
    text, example = given.strip(_PADDING), "http://127.0.0.1:11434/v1"
    url = _split(text if "://" in text else f"https://{text}", ("http", "https"), example)
    if "://" not in text and _is_nearby(url.hostname or ""):
        url = url._replace(scheme="http")
    path = url.path.rstrip("/").removesuffix("/chat/completions").rstrip("/")
    return url._replace(path=path, fragment="").geturl()


def _split(text: str, schemes: tuple[str, ...], example: str) -> SplitResult:
    try:
        url = urlsplit(text)
        host = (url.hostname or "").encode("idna").decode()
        valid = url.scheme in schemes and url.port != 0 and re.fullmatch(r"[\w.:-]+", host)
    except ValueError:
        valid = False
    if not valid or " " in text or not text.isprintable() or url.hostname in schemes:
        raise ValueError(f"should be a URL such as {example} ({', '.join(schemes)})")
    return url


def _is_nearby(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return "." not in host or host.endswith((".local", ".internal"))


def _clean_header(value: SecretStr) -> SecretStr:
    text = value.get_secret_value().strip(_PADDING)
    if not (text.isascii() and text.isprintable()):
        raise ValueError("should be one line of ASCII")
    return SecretStr(text)


class Config(Settings):
    base_url: Annotated[str, AfterValidator(_clean_url)] | None = None
    api_key: Annotated[tuple[Annotated[SecretStr, AfterValidator(clean_key)], ...], BeforeValidator(_listed)] = ()
    model: Annotated[str, AfterValidator(str.strip)] = ""
    tool_calling: Literal["auto", "native", "text", "json"] = "auto"
    prices: PriceTable = Field(default_factory=PriceTable)
    context_tokens: int = Field(32768, ge=256)
    max_tokens: int | None = Field(None, gt=0)
    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, ge=0, le=1)
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    seed: int | None = None
    stop: tuple[str, ...] | None = None
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    headers: dict[str, Annotated[SecretStr, AfterValidator(_clean_header)]] = Field(default_factory=dict)
    proxy: Annotated[SecretStr, AfterValidator(clean_proxy)] | None = None
    timeout_seconds: float = Field(120, gt=0)
    retries: int = Field(2, ge=0)
    outage_seconds: float = Field(600, ge=0)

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
