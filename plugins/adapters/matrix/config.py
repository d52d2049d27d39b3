"""The adapter's settings, and the allow-lists' decisions."""

import re
from collections.abc import Collection
from typing import Annotated, Self
from urllib.parse import urlsplit

import pydantic

from hubbub.kernel import Settings

USER_ID = re.compile(r"@[^\s:]+:\S+")


def _homeserver(given: str) -> str:
    parts = urlsplit(given := given.strip().rstrip("/"))
    bare = parts.hostname and parts.port != 0 and not (parts.query or parts.fragment or parts.username)
    if parts.scheme not in ("http", "https") or not bare or not given.isprintable():
        raise ValueError('should be the address of the client API, such as "https://matrix.example.org"')
    return given


def _token(given: pydantic.SecretStr) -> pydantic.SecretStr:
    if not re.fullmatch(r"[!-~]+", token := given.get_secret_value().strip()):
        raise ValueError("should be the bot's access token, with no spaces in it")
    return pydantic.SecretStr(token)


def _like(pattern: str, what: str) -> pydantic.AfterValidator:
    def check(given: str) -> str:
        if not re.fullmatch(pattern, given := given.strip()):
            raise ValueError(f"should be {what}")
        return given

    return pydantic.AfterValidator(check)


_Room = Annotated[str, _like(r"!\S+", 'a room\'s id, such as "!abc:example.org", and not its alias')]
_User = Annotated[str, _like(USER_ID.pattern, 'a user\'s id, such as "@alice:example.org"')]
_Inviter = Annotated[str, _like(rf"{USER_ID.pattern}|[^\s@]+", "a user's id, a server's name or \"*\"")]


class Config(Settings):
    homeserver: Annotated[str, pydantic.AfterValidator(_homeserver)]
    access_token: Annotated[pydantic.SecretStr, pydantic.AfterValidator(_token)]
    invites_from: tuple[_Inviter, ...] | None = None
    """The users and servers whose invitations are accepted, beside the owners'. By default, the bot's own server."""
    rooms: tuple[_Room, ...] | None = None
    """The rooms in which everyone is heard. No other group is."""
    users: tuple[_User, ...] | None = None
    """The people who are heard in private and, if `rooms` is left out, in any room."""
    notices: bool = False
    """Write `m.notice`, which other bots ignore and which notifies nobody, in place of `m.text`."""
    edit_interval_seconds: float = pydantic.Field(5, ge=0)
    """Between the edits of a streamed reply: Synapse allows a message every 5 s by default. 0: do not stream."""
    timeout_seconds: float = pydantic.Field(20, gt=0)
    """The longest wait for the homeserver's answer."""

    @pydantic.model_validator(mode="after")
    def _lets_someone_in(self) -> Self:
        if not self.rooms and not self.users and (self.rooms, self.users) != (None, None):
            raise ValueError("an empty allow-list lets nobody in. Fill `rooms` or `users`, or leave both out")
        return self

    def hears(self, room: str, user: str) -> bool:
        """`room` is empty for a private chat."""
        if room and self.rooms is not None:
            return room in self.rooms
        return self.rooms is None if self.users is None else user in self.users

    def accepts(self, room: str, inviter: str, *, direct: bool, us: str, owners: Collection[str]) -> bool:
        """Whether to follow an invitation. The bot enters no room in which it would not hear the inviter."""
        if room in (self.rooms or ()):
            return True
        trusted = [us.partition(":")[2]] if self.invites_from is None else self.invites_from
        known = {"*", inviter, inviter.partition(":")[2]} & {*trusted, *owners, *(self.users or ())}
        return bool(known) and self.hears("" if direct else room, inviter)
