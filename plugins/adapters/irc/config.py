"""The adapter's settings, and the allow-list's decision."""

import re
from typing import Annotated, Self

import pydantic

from hubbub.kernel import Settings
from hubbub.plugins.adapters.irc.lines import NICK, fold
from hubbub.plugins.common.serving import host_and_port

MAX_NICK_BYTES = 32
MAX_CHANNEL_BYTES = 200

_CHANNEL = re.compile(r"[#&+!][^\x00-\x20,]*(?: +[^\x00-\x20,]+)?")


def _server(given: str) -> str:
    try:
        host_and_port(given := given.strip())
        given.rpartition(":")[0].encode("idna")
        if given.rpartition(":")[0]:
            return given
    except ValueError:
        pass
    raise ValueError('should be a host and a port, such as "irc.example.org:6697"')


def _nick(given: str) -> str:
    if not NICK.fullmatch(given := given.strip()) or len(given.encode()) > MAX_NICK_BYTES:
        raise ValueError(f'should be a nick of up to {MAX_NICK_BYTES} bytes with no spaces, such as "hubbub"')
    return given


def _channel(given: str) -> str:
    if not _CHANNEL.fullmatch(given := given.strip()) or len(given.encode()) > MAX_CHANNEL_BYTES:
        raise ValueError('should be one channel, such as "#hubbub", or "#hubbub KEY" if it has a key')
    return given


def _one_line(given: pydantic.SecretStr) -> pydantic.SecretStr:
    if not given.get_secret_value().isprintable():
        raise ValueError("should hold no line break or control character")
    return given


_Secret = Annotated[pydantic.SecretStr, pydantic.AfterValidator(_one_line)]


class Config(Settings):
    server: Annotated[str, pydantic.AfterValidator(_server)]
    """The host and the port."""
    tls: bool = True
    nick: Annotated[str, pydantic.AfterValidator(_nick)]
    channels: tuple[Annotated[str, pydantic.AfterValidator(_channel)], ...] = ()
    """The channels to join. No other is heard."""
    sasl_account: Annotated[str, pydantic.Field(pattern=r"^[^\x00-\x20]+$")] | None = None
    """The bot's account. By default, the nick."""
    sasl_password: _Secret = pydantic.SecretStr("")
    """With it, the adapter logs in by SASL PLAIN, or does not connect at all."""
    server_password: _Secret = pydantic.SecretStr("")
    """For a private server or a bouncer."""
    users: tuple[str, ...] | None = None
    """The accounts that are heard in private. By default everyone is, logged in or not."""
    max_lines: int = pydantic.Field(4, ge=1)
    """The most lines in a model's reply."""
    burst_lines: int = pydantic.Field(6, ge=1)
    """How many lines may go out at once."""
    lines_per_second: float = pydantic.Field(2, gt=0)
    """The rate after that."""
    timeout_seconds: float = pydantic.Field(20, gt=0)
    """The longest wait for the server's answer. Logging in may take three times as long."""
    ping_seconds: float = pydantic.Field(30, gt=0)
    """How often to check the connection, and to try again for a channel or the nick."""

    @pydantic.model_validator(mode="after")
    def _complete(self) -> Self:
        if self.sasl_account and not self.sasl_password:
            raise ValueError("`sasl_account` needs a `sasl_password` that is not empty")
        return self

    @property
    def keys(self) -> dict[str, list[str]]:
        """Each channel by its chat id, with its key if it has one."""
        return {fold(name): key for name, *key in (filter(None, each.split(" ")) for each in self.channels)}

    def hears_in_private(self, sender_id: str) -> bool:
        return self.users is None or sender_id in map(fold, self.users)
