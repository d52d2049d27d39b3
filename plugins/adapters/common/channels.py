"""The settings of an adapter for a hosted service with channels, and the decision of their allow-lists."""

import logging
import re
from collections.abc import Iterable
from typing import Annotated, Self
from urllib.parse import urlsplit

import pydantic

from hubbub.kernel import Settings
from hubbub.plugins.adapters.common.recent import Recent


def shaped(pattern: str, wanted: str) -> pydantic.BeforeValidator:
    """For an id or a token. The error says what is `wanted`, and never what was given."""

    def check(given: object) -> str:
        text = given.get_secret_value() if isinstance(given, pydantic.SecretStr) else str(given)
        if not re.fullmatch(pattern, text := text.strip()):
            raise ValueError(f"should be {wanted}")
        return text

    return pydantic.BeforeValidator(check)


def _api_url(given: str) -> str:
    parts = urlsplit(given := given.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or not given.isprintable():
        raise ValueError("should be an address that starts with https:// or http://")
    return given.rstrip("/")


ApiUrl = Annotated[str, pydantic.AfterValidator(_api_url)]


class ChannelSettings(Settings):
    channels: tuple[str, ...] | None = None
    """The channels in which everyone is heard. No other channel is."""
    users: tuple[str, ...] | None = None
    """The people who are heard in private and, if `channels` is left out, in any channel."""
    stream: bool = True
    """Show a reply while it is written."""
    edit_interval_seconds: float = pydantic.Field(2, gt=0)
    """Between the edits of a streamed reply."""
    link_previews: bool = False
    """For a preview, the platform fetches an address that a model wrote, and that may hold what it was told."""
    timeout_seconds: float = pydantic.Field(20, gt=0)
    """The longest wait for a handshake, and the longest silence in a call."""

    @pydantic.model_validator(mode="after")
    def _lets_someone_in(self) -> Self:
        if not self.channels and not self.users and (self.channels, self.users) != (None, None):
            raise ValueError("an empty allow-list lets nobody in. Fill `channels` or `users`, or leave both out")
        return self


class AllowLists:
    def __init__(self, config: ChannelSettings, log: logging.Logger) -> None:
        self._channels, self._users, self._log = config.channels, config.users, log
        self._noted: Recent[str, bool] = Recent(100)

    def admit(self, chat_id: str, user: str, *, private: bool, within: Iterable[str | None] = ()) -> bool:
        """`within`: other ids that may stand for the chat in `channels`, such as its server's."""
        if not private and self._channels is not None:
            heard = not {chat_id, *within}.isdisjoint(self._channels)
        else:
            heard = self._channels is None if self._users is None else user in self._users
        if not heard and not self._noted.get(chat_id):
            self._noted.put(chat_id, True)
            self._log.info("ignoring messages that `channels` and `users` do not allow", extra={"chat": chat_id})
        return heard
