"""The adapter's settings."""

import re
from typing import Annotated, Self
from urllib.parse import urlsplit

import pydantic

from hubbub.kernel import Settings
from hubbub.plugins.adapters.common.serving import Listen


def _token(given: pydantic.SecretStr) -> pydantic.SecretStr:
    if not re.fullmatch(r"[0-9]+:[A-Za-z0-9_-]+", token := given.get_secret_value().strip()):
        raise ValueError("should be the token that @BotFather gave: digits, a colon, and then letters and digits")
    return pydantic.SecretStr(token)


def _url(given: str) -> str:
    parts = urlsplit(given := given.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or not given.isprintable():
        raise ValueError('should be an address such as "https://example.org/telegram"')
    return given


def _group(given: object) -> str:
    if not re.fullmatch(r"-[1-9][0-9]*", text := str(given).strip()):
        raise ValueError("should be a group's id, which is a negative number such as -1001234567890")
    return text


def _user(given: object) -> str:
    if not re.fullmatch(r"[1-9][0-9]*", text := str(given).strip()):
        raise ValueError("should be a user's id, which is a number. A @username can change hands")
    return text


_Url = Annotated[str, pydantic.AfterValidator(_url)]


class Config(Settings):
    token: Annotated[pydantic.SecretStr, pydantic.AfterValidator(_token)]
    """From @BotFather."""
    groups: tuple[Annotated[str, pydantic.BeforeValidator(_group)], ...] | None = None
    """The groups in which everyone is heard. No other group is."""
    users: tuple[Annotated[str, pydantic.BeforeValidator(_user)], ...] | None = None
    """The people who are heard in private and, if `groups` is left out, in any group."""
    webhook_url: _Url | None = None
    """Where Telegram is to post updates. Without it, the adapter polls."""
    listen: Listen | None = None
    """Where those posts arrive, behind a proxy that has the TLS. A bare port is on loopback."""
    api_url: _Url = "https://api.telegram.org"
    """For a Bot API server of your own."""
    stream: bool = True
    """Show a reply while it is written."""
    edit_interval_seconds: float = pydantic.Field(3, gt=0)
    """Between the edits of a streamed reply. Telegram allows a group 20 messages a minute."""
    link_previews: bool = False
    """For a preview, Telegram fetches an address that a model wrote, and that may hold what it was told."""
    poll_seconds: int = pydantic.Field(30, ge=1, le=50)
    """The length of a long poll, and the time between checks of the webhook."""
    timeout_seconds: float = pydantic.Field(20, gt=0)
    """The longest silence in a call, beyond that of a long poll."""

    @pydantic.model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.listen is None) != (self.webhook_url is None):
            raise ValueError("a webhook needs both `webhook_url` and `listen`. Leave both out to poll")
        if not self.groups and not self.users and (self.groups, self.users) != (None, None):
            raise ValueError("an empty allow-list lets nobody in. Fill `groups` or `users`, or leave both out")
        return self

    def hears(self, group: str, user: str) -> bool:
        """Whether the allow-lists let a message in. `group` is empty in a private chat."""
        if group and self.groups is not None:
            return group in self.groups
        return self.groups is None if self.users is None else user in self.users
