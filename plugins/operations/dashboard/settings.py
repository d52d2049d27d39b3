"""The `[plugins.dashboard]` table."""

from typing import Annotated, Self

from pydantic import Field, PositiveFloat, PositiveInt, StringConstraints, model_validator

from hubbub.kernel import Settings
from hubbub.plugins.common.serving import Listen, Token

ADMIN = "admin"


class Named(Settings):
    token: Token
    read_only: bool = False
    """They see everything, and change nothing."""


class Config(Settings):
    listen: Listen = "127.0.0.1:6180"
    """Where to serve. A bare port is on loopback."""
    token: Token | None = None
    """That of the operator `admin`. Without any token, one is made and kept in `dashboard.token` in `data_dir`."""
    tokens: dict[Annotated[str, StringConstraints(pattern=r"^[\w.@-]{1,64}$")], Named] = Field(default_factory=dict)
    """Further operators, by the name that the audit log gives them."""
    hosts: tuple[Annotated[str, StringConstraints(to_lower=True, pattern=r"^[\w.-]+$")], ...] = ()
    """The names under which it is reached, beside `localhost` and any IP address."""
    session_days: PositiveFloat = 7
    max_body_bytes: PositiveInt = 140 * 2**20
    """An upload grows by a third on its way."""

    @model_validator(mode="after")
    def _tell_apart(self) -> Self:
        tokens = [*filter(None, [self.token]), *(named.token for named in self.tokens.values())]
        if len({token.get_secret_value() for token in tokens}) < len(tokens):
            raise ValueError("two operators have the same token. Give each their own")
        if self.token and ADMIN in self.tokens:
            raise ValueError(f"`token` is that of `{ADMIN}`, who is in `tokens` too. Keep one")
        return self
