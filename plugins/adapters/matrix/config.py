"""The adapter's settings, and the allow-lists' decisions."""

import re
from collections.abc import Collection
from functools import cached_property
from typing import Annotated, Self
from urllib.parse import urlsplit

import pydantic

from hubbub.kernel import Settings
from hubbub.plugins.adapters.common.settings import AllowLists, shaped

USER_ID = re.compile(r"@[^\s:]+:\S+")


def _homeserver(given: str) -> str:
    parts = urlsplit(given := given.strip().rstrip("/"))
    bare = parts.hostname and parts.port != 0 and not (parts.query or parts.fragment or parts.username)
    if parts.scheme not in ("http", "https") or not bare or not given.isprintable():
        raise ValueError('should be the address of the client API, such as "https://matrix.example.org"')
    return given


_Room = Annotated[str, shaped(r"!\S+", 'a room\'s id, such as "!abc:example.org", and not its alias')]
_User = Annotated[str, shaped(USER_ID.pattern, 'a user\'s id, such as "@alice:example.org"')]
_Inviter = Annotated[str, shaped(rf"{USER_ID.pattern}|[^\s@]+", "a user's id, a server's name or \"*\"")]


class Config(Settings):
    homeserver: Annotated[str, pydantic.AfterValidator(_homeserver)]
    access_token: Annotated[pydantic.SecretStr, shaped(r"[!-~]+", "the bot's access token, with no spaces in it")]
    invites_from: tuple[_Inviter, ...] | None = None
    """The users and servers whose invitations are accepted, beside the owners'. By default, the bot's own server."""
    rooms: tuple[_Room, ...] | None = None
    """The rooms in which everyone is heard. No other group is."""
    users: tuple[_User, ...] | None = None
    """The people who are heard in private and, if `rooms` is left out, in any room."""
    notices: bool = False
    """Write `m.notice`, which other bots ignore and which notifies nobody, in place of `m.text`."""
    stream: bool = True
    """Show a reply while it is written."""
    edit_interval_seconds: float = pydantic.Field(5, gt=0)
    """Between the edits of a streamed reply: Synapse allows a message every 5 s by default."""
    timeout_seconds: float = pydantic.Field(20, gt=0)
    """The longest wait for the homeserver's answer."""

    @pydantic.model_validator(mode="after")
    def _lets_someone_in(self) -> Self:
        self.allowed.check()
        return self

    @cached_property
    def allowed(self) -> AllowLists:
        return AllowLists("rooms", self.rooms, self.users)

    def accepts(self, room: str, inviter: str, *, direct: bool, us: str, owners: Collection[str]) -> bool:
        """Whether to follow an invitation. The bot enters no room in which it would not hear the inviter."""
        if room in (self.rooms or ()):
            return True
        trusted = [us.partition(":")[2]] if self.invites_from is None else self.invites_from
        known = {"*", inviter, inviter.partition(":")[2]} & {*trusted, *owners, *(self.users or ())}
        return bool(known) and self.allowed.hears("" if direct else room, inviter)
