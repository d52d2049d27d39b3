"""The settings of an adapter for a hosted service with channels."""

from functools import cached_property
from typing import Self

import pydantic

from hubbub.kernel import Settings
from hubbub.plugins.adapters.common.settings import AllowLists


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
        self.allowed.check()
        return self

    @cached_property
    def allowed(self) -> AllowLists:
        return AllowLists("channels", self.channels, self.users)
