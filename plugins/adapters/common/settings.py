"""The kinds of setting that adapters share, and the decision of their allow-lists."""

import logging
import re
from collections.abc import Collection, Iterable
from typing import Annotated
from urllib.parse import urlsplit

import pydantic

from hubbub.plugins.adapters.common.recent import Recent


def shaped(pattern: str, wanted: str) -> pydantic.BeforeValidator:
    """For an id or a token. The error says what is `wanted`, and never what was given."""

    def check(given: object) -> str:
        text = given.get_secret_value() if isinstance(given, pydantic.SecretStr) else str(given)
        if not re.fullmatch(pattern, text := text.strip()):
            raise ValueError(f"should be {wanted}")
        return text

    return pydantic.BeforeValidator(check)


def _url(given: str) -> str:
    parts = urlsplit(given := given.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or not given.isprintable():
        raise ValueError("should be an address that starts with https:// or http://")
    return given


Url = Annotated[str, pydantic.AfterValidator(_url)]
ApiUrl = Annotated[Url, pydantic.AfterValidator(lambda url: url.rstrip("/"))]


class AllowLists:
    """`key` is the setting that lists the groups. A list that is None is left out of the config."""

    def __init__(self, key: str, groups: Collection[str] | None, users: Collection[str] | None) -> None:
        self._key, self._groups, self._users = key, groups, users
        self._noted: Recent[str, bool] = Recent(100)

    def check(self) -> None:
        if not self._groups and not self._users and (self._groups, self._users) != (None, None):
            raise ValueError(f"an empty allow-list lets nobody in. Fill `{self._key}` or `users`, or leave both out")

    def hears(self, group: str, user: str, within: Iterable[str | None] = ()) -> bool:
        """`group` is empty in a private chat. `within`: other ids that may stand for it, such as its server's."""
        if group and self._groups is not None:
            return not {group, *within}.isdisjoint(self._groups)
        return self._groups is None if self._users is None else user in self._users

    def admit(
        self, chat_id: str, group: str, user: str, log: logging.Logger, within: Iterable[str | None] = ()
    ) -> bool:
        """As `hears`, and it names an ignored chat once, so that the operator can find the id to allow."""
        if not (heard := self.hears(group, user, within)) and not self._noted.get(chat_id):
            self._noted.put(chat_id, True)
            log.info(f"ignoring messages that `{self._key}` and `users` do not allow", extra={"chat": chat_id})
        return heard
