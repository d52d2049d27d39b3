"""Long polling. A poll's offset makes Telegram forget all before it, so it moves only after our commit."""

from dataclasses import dataclass, field
from typing import Any

from hubbub.plugins.adapters.telegram.api import Api
from hubbub.plugins.adapters.telegram.config import Config
from hubbub.plugins.adapters.telegram.health import Health
from hubbub.plugins.adapters.telegram.intake import Intake
from hubbub.plugins.adapters.telegram.wire import UPDATE_KINDS


@dataclass
class Poller:
    config: Config
    api: Api
    intake: Intake
    health: Health
    _claimed: bool = field(init=False, default=False)

    async def run(self) -> None:
        """Until a call fails. The offset is not kept: what it had not yet confirmed comes again, as a duplicate."""
        await self.intake.identify()
        if not self._claimed:  # only once: a webhook that appears later is another program's
            await self.api.call("deleteWebhook", bool, {})
            self._claimed = True
        offset, wait = None, 0  # the first poll returns at once, to show that it works
        while True:
            params = {"offset": offset, "timeout": wait, "allowed_updates": UPDATE_KINDS}
            updates = await self.api.call("getUpdates", list[Any], params)
            self.health.connected(self.intake.me)
            await self.intake.take(updates)
            # After an idle week Telegram's ids start anywhere, and an old offset could confirm them unread.
            ids = [
                n for update in updates if isinstance(update, dict) and isinstance(n := update.get("update_id"), int)
            ]
            offset, wait = max(ids) + 1 if ids else None, self.config.poll_seconds
