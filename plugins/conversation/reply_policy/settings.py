"""The reply policy's settings, and those of single chats."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from hubbub.kernel import Agent, Settings
from hubbub.schemas import checked_span


def _chat(name: str) -> str:
    if not re.fullmatch(r"[\w-]+:.+", name):
        raise ValueError(f'write {name!r} as `adapter:chat`, such as "onebot:group:900". `hubbub why` shows them')
    return name


Share = Annotated[float, Field(ge=0, le=1)]


class Rules(Settings):
    max_replies_per_minute: PositiveInt = 20

    guess: bool = True
    threshold: Annotated[float, Field(gt=0, le=1)] = 0.4
    ask_model: bool = False
    uncertain_band: Share = 0.2
    join_in: bool = False
    concern: Share = 0.15

    attention_size: PositiveInt = 3
    attention_seconds: PositiveFloat = 300
    sender_fatigue: Share = 0.02
    chat_fatigue: Share = 0.005
    fatigue_half_life_seconds: PositiveFloat = 180
    sender_cooldown_seconds: NonNegativeFloat = 0
    chat_cooldown_seconds: NonNegativeFloat = 10
    join_ask_seconds: NonNegativeFloat = 60
    join_cooldown_seconds: NonNegativeFloat = 600
    quiet_hours: tuple[Annotated[str, AfterValidator(checked_span)], ...] = ()
    quiet_when_called: bool = False

    loop_replies: PositiveInt = 23
    loop_gap_seconds: PositiveFloat = 30
    loop_pause_seconds: PositiveFloat = 120


class Config(Rules):
    chats: dict[Annotated[str, AfterValidator(_chat)], Rules] = Field(default_factory=dict)


@dataclass
class Rulebook:
    """A service that needs no other, so that `hubbub simulate` starts nothing."""

    config: Config
    agent: Agent

    def of(self, chat: str) -> Rules:
        """The rules in a chat, which is written `adapter:id`."""
        return self._chats.get(chat, self.config)

    @cached_property
    def _chats(self) -> dict[str, Rules]:
        chats = self.config.chats.items()
        return {chat: self.config.model_copy(update=own.model_dump(exclude_unset=True)) for chat, own in chats}
