"""The adapter's settings."""

from functools import cached_property
from typing import Annotated, Self

import pydantic

from hubbub.kernel import Settings
from hubbub.plugins.adapters.common.settings import AllowLists, Url, shaped
from hubbub.plugins.common.serving import Listen

_Token = Annotated[
    pydantic.SecretStr,
    shaped(r"[0-9]+:[A-Za-z0-9_-]+", "the token that @BotFather gave: digits, a colon, and then letters and digits"),
]
_Group = Annotated[str, shaped(r"-[1-9][0-9]*", "a group's id, which is a negative number such as -1001234567890")]
_User = Annotated[str, shaped(r"[1-9][0-9]*", "a user's id, which is a number. A @username can change hands")]


class Config(Settings):
    token: _Token
    """From @BotFather."""
    groups: tuple[_Group, ...] | None = None
    """The groups in which everyone is heard. No other group is."""
    users: tuple[_User, ...] | None = None
    """The people who are heard in private and, if `groups` is left out, in any group."""
    webhook_url: Url | None = None
    """Where Telegram is to post updates. Without it, the adapter polls."""
    listen: Listen | None = None
    """Where those posts arrive, behind a proxy that has the TLS. A bare port is on loopback."""
    api_url: Url = "https://api.telegram.org"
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
        self.allowed.check()
        return self

    @cached_property
    def allowed(self) -> AllowLists:
        return AllowLists("groups", self.groups, self.users)
