"""The adapter's settings."""

from typing import Annotated

import pydantic

from hubbub.plugins.adapters.common.channels import ChannelSettings
from hubbub.plugins.adapters.common.settings import ApiUrl, shaped

USER_ID = r"[UW][A-Z0-9]+"

_Channel = Annotated[str, shaped(r"[CG][A-Z0-9]+", "a channel's id, such as C0123ABCDEF, and not its name")]
_User = Annotated[str, shaped(USER_ID, "a member's id, such as U0123ABCDEF, and not their name")]


class Config(ChannelSettings):
    bot_token: Annotated[
        pydantic.SecretStr, shaped(r"xoxb-[!-~]+", "the Bot User OAuth Token, which starts with xoxb-")
    ]
    app_token: Annotated[pydantic.SecretStr, shaped(r"xapp-[!-~]+", "an app-level token, which starts with xapp-")]
    channels: tuple[_Channel, ...] | None = None
    users: tuple[_User, ...] | None = None
    ping_seconds: float = pydantic.Field(15, gt=0)
    """The connection is pinged this often, and has as long again to answer."""
    api_url: ApiUrl = "https://slack.com/api"
