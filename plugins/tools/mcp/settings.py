"""The settings of the `mcp` plugin, and of each server."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Literal, Self
from urllib.parse import parse_qsl, urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    model_validator,
)

from hubbub.kernel import Settings, redact

_SHORTEST_SECRET = 6  # hiding a shorter one would blank out ordinary words


def _as_text(given: object) -> object:
    """People write `PORT = 8080` and `DEBUG = true`."""
    return json.dumps(given) if isinstance(given, int | float) else given


def _transport(given: object) -> object:
    """Each client spells streamable HTTP in its own way."""
    word = re.sub(r"[\s_-]", "", given).lower() if isinstance(given, str) else given
    return "http" if word == "streamablehttp" else word


def _url(given: str) -> str:
    parts = urlsplit(given := given.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError('should be an address such as "https://example.com/mcp"')
    return given


def _headers(given: Mapping[str, SecretStr]) -> dict[str, SecretStr]:
    headers = {name.strip(): value.get_secret_value().strip() for name, value in given.items()}
    for name, value in headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise ValueError("has a name that is not one word of ASCII, such as Authorization")
        if not (value.isascii() and value.isprintable()):
            raise ValueError(f"the value of {name} should be one line of ASCII")
    return {name: SecretStr(value) for name, value in headers.items()}


_Secrets = dict[str, Annotated[SecretStr, BeforeValidator(_as_text)]]


class Server(Settings):
    command: str | None = None
    args: tuple[Annotated[str, BeforeValidator(_as_text)], ...] = ()
    env: _Secrets = Field(default_factory=dict)
    cwd: str = "."
    url: Annotated[str, AfterValidator(_url)] | None = None
    type: Annotated[Literal["stdio", "http", "sse"], BeforeValidator(_transport)] | None = None
    headers: Annotated[_Secrets, AfterValidator(_headers)] = Field(default_factory=dict)
    disabled: bool = False
    tools: tuple[str, ...] = ("*",)
    permission: Literal["allow", "ask", "deny"] | None = None
    timeout_seconds: PositiveFloat = 60
    connect_seconds: PositiveFloat = 60

    @property
    def transport(self) -> str:
        if self.type or not self.url:
            return self.type or "stdio"
        return "sse" if urlsplit(self.url).path.rstrip("/").endswith("/sse") else "http"

    def fault(self) -> str | None:
        """What keeps it from being a whole entry. A table that adds to a file's entry need not be one."""
        if self.disabled:
            return None
        if bool((self.command or "").strip()) == bool(self.url):
            return "needs either `command` or `url`"
        if (self.transport == "stdio") == bool(self.url):
            return f"has the `type` {self.type}, which needs `{'command' if self.url else 'url'}`"
        if self.url and (self.args or self.env):
            return "has `args` or `env`, which go with `command`. A server at a `url` takes `headers`"
        if self.headers and not self.url:
            return "has `headers`, which go with `url`. A `command` takes `env`"
        return None

    def scrub(self, text: str) -> str:
        """Servers quote their keys in their errors."""
        address = urlsplit(self.url or "")
        secrets = [value.get_secret_value().strip() for value in (*self.env.values(), *self.headers.values())]
        secrets += [value.get_secret_value().rpartition(" ")[2] for value in self.headers.values()]
        secrets += [line.strip() for secret in secrets for line in secret.splitlines()]
        secrets += [self.url or "", address.password or "", *(value for _, value in parse_qsl(address.query))]
        for secret in sorted(secrets, key=len, reverse=True):
            text = text.replace(secret, "***") if len(secret) >= _SHORTEST_SECRET else text
        return redact(text)


class Config(Settings):
    servers: dict[str, Server] = Field(default_factory=dict)
    files: Annotated[tuple[str, ...], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)] = ()
    wait_seconds: NonNegativeFloat = 10
    max_tools: PositiveInt = 1000
    max_result_characters: PositiveInt = 100_000

    @model_validator(mode="after")
    def _tables_are_whole(self) -> Self:
        faults = [f"`servers.{name}` {fault}" for name, server in self.servers.items() if (fault := server.fault())]
        if faults and not self.files:
            raise ValueError("; ".join(faults))
        return self
