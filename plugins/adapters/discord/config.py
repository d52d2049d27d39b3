"""The adapter's settings."""

import hashlib
from typing import Annotated

import pydantic

from hubbub.plugins.adapters.common.channels import ChannelSettings
from hubbub.plugins.adapters.common.settings import ApiUrl, shaped

GUILDS, GUILD_MESSAGES, DIRECT_MESSAGES, MESSAGE_CONTENT = 1 << 0, 1 << 9, 1 << 12, 1 << 15

_Id = Annotated[str, shaped(r"[0-9]{1,20}", "an id, which is a number. Copy it in Discord's Developer Mode")]


class Config(ChannelSettings):
    token: Annotated[
        pydantic.SecretStr, shaped(r"[!-~]+", 'the token from the Bot page of the developer portal, without "Bot "')
    ]
    channels: tuple[_Id, ...] | None = None
    """The channels, threads or whole servers in which everyone is heard. No other is."""
    users: tuple[_Id, ...] | None = None
    message_content: bool = True
    """Ask for the privileged intent. Without it, the bot reads only private messages and those that mention it."""
    api_url: ApiUrl = "https://discord.com/api/v10"

    @property
    def intents(self) -> int:
        return GUILDS | GUILD_MESSAGES | DIRECT_MESSAGES | MESSAGE_CONTENT * self.message_content

    @property
    def fingerprint(self) -> str:
        """A session that was opened with other settings is not resumed."""
        return hashlib.sha256(f"{self.token.get_secret_value()} {self.intents} {self.api_url}".encode()).hexdigest()
