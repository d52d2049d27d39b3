"""The `[plugins.turns]` table."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from hubbub.kernel import Settings


class Config(Settings):
    max_running: PositiveInt = 256
    max_running_per_chat: PositiveInt = 8
    max_waiting: PositiveInt = 1000
    mid_turn: Literal["auto", "rules", "wait"] = "auto"
    pre_reply_seconds: NonNegativeFloat = 4
    pre_reply_cooldown_seconds: NonNegativeFloat = 60
    pre_reply_text: str = ""
    stale_seconds: PositiveFloat = 900
    keep_days: PositiveFloat = 30
    history_days: PositiveFloat | None = None
