"""The adapter's settings, and the allow-lists' decision."""

import re
from functools import cached_property
from typing import Annotated, Self
from urllib.parse import urlsplit

import pydantic

from hubbub.kernel import Settings
from hubbub.plugins.adapters.common.settings import AllowLists
from hubbub.plugins.adapters.onebot.frames import number
from hubbub.plugins.common.serving import Listen


def _url(given: str) -> str:
    parts = urlsplit(given := given.strip())
    if parts.scheme not in ("ws", "wss") or not parts.hostname or parts.port == 0:
        raise ValueError('should be a WebSocket address such as "ws://127.0.0.1:3001"')
    return given


def _host(given: str) -> str:
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)*(:[0-9]{1,5})?", host := given.strip().lower()):
        raise ValueError('should be a host, or a host and a port such as "napcat.lan:6099"')
    return host


def _qq_number(given: object) -> str:
    if not (text := number(given)):
        raise ValueError("should be a QQ number")
    return text


_Number = Annotated[str, pydantic.BeforeValidator(_qq_number)]


class Config(Settings):
    listen: Listen | None = None
    """Reverse WebSocket: where to wait for the OneBot client. A bare port is on loopback."""
    url: Annotated[str, pydantic.AfterValidator(_url)] | None = None
    """Forward WebSocket: the OneBot server to connect to."""
    access_token: pydantic.SecretStr = pydantic.SecretStr("")
    """The token shared with the other side. Required with `listen`."""
    account: _Number | None = None
    """The bot's QQ number. By default, the first that ever connected."""
    groups: tuple[_Number, ...] | None = None
    """The groups in which everyone is heard. No other group is."""
    users: tuple[_Number, ...] | None = None
    """The people who are heard in private and, if `groups` is left out, in any group."""
    pokes: bool = True
    """Whether a poke of the bot is a message to it."""
    media_hosts: tuple[Annotated[str, pydantic.AfterValidator(_host)], ...] = ()
    """Hosts, beside QQ's own, that media may be downloaded from, wherever they are."""
    timeout_seconds: float = pydantic.Field(20, gt=0)
    """The longest wait for a handshake, or for the answer to a send."""
    ping_seconds: float = pydantic.Field(20, gt=0)
    """A connection that is silent this long is pinged, and has as long again to answer."""
    max_connections: int = pydantic.Field(16, ge=2)
    """How many clients the listener serves at once. As many again may be in their handshake."""
    max_frame_bytes: int = pydantic.Field(32 * 2**20, ge=1024)
    """A frame holds its text twice, and escaping can make each copy ten times as long."""

    @pydantic.field_validator("access_token")
    @classmethod
    def _fits_a_header(cls, given: pydantic.SecretStr) -> pydantic.SecretStr:
        if not (token := given.get_secret_value().strip()).isprintable():
            raise ValueError("should hold no line break or control character")
        return pydantic.SecretStr(token)

    @pydantic.model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.listen is None) == (self.url is None):
            raise ValueError("set exactly one of `listen` (reverse WebSocket) and `url` (forward WebSocket)")
        if self.listen and not self.access_token:
            raise ValueError("`listen` needs an `access_token` that is not empty. Give the OneBot client the same one")
        self.allowed.check()
        return self

    @cached_property
    def allowed(self) -> AllowLists:
        return AllowLists("groups", self.groups, self.users)
