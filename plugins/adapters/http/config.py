"""The adapter's settings, and whose a token is."""

import hmac
import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, SecretStr, model_validator

from hubbub.kernel import Settings
from hubbub.plugins.common.serving import Listen, Token

CLIENT = "client"


def _user(name: str) -> str:
    if not re.fullmatch(r"[\w.@-]{1,64}", name):
        raise ValueError("a token's name is up to 64 letters, digits and . _ @ -")
    return name


class Config(Settings):
    listen: Listen
    """Where to serve. A bare port is on loopback."""
    token: Token | None = None
    """The token of the user `client`."""
    tokens: dict[Annotated[str, AfterValidator(_user)], Token] = Field(default_factory=dict)
    """Further users' tokens, by user id."""
    timeout_seconds: PositiveFloat = 540
    """The longest wait for a turn. OpenAI's clients give up after 600, and then ask again."""
    outage_seconds: NonNegativeFloat = 15
    """How long a completion waits for a model that is down."""
    max_requests: PositiveInt = 256
    """In progress at once, for each token."""
    max_body_bytes: PositiveInt = 70 * 2**20
    """An attachment of 50 MiB fits, in base64."""
    keep_days: PositiveFloat = 7
    """How long replies can be collected."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.users:
            raise ValueError("set `token`, or `tokens` for several users. `openssl rand -hex 24` prints one")
        if self.token and CLIENT in self.tokens:
            raise ValueError(f"`token` is that of the user `{CLIENT}`, so `tokens` cannot have that name too")
        if len({*self.users.values()}) < len(self.users):
            raise ValueError("two users have the same token, and could not be told apart")
        return self

    @property
    def users(self) -> dict[str, SecretStr]:
        return self.tokens | ({CLIENT: self.token} if self.token else {})

    def user_of(self, token: str) -> str | None:
        given = token.encode()
        matches = [
            name for name, own in self.users.items() if hmac.compare_digest(given, own.get_secret_value().encode())
        ]
        return matches[0] if matches else None
