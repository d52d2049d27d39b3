"""The settings of `token_budget`."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from hubbub.kernel import Settings

Share = Annotated[float, Field(ge=0, le=1)]


class Shares(Settings):
    """What each part can count on when the window is short. What one does not need, the others may use."""

    system: Share = 0.15
    tools: Share = 0.15
    memory: Share = 0.1
    history: Share = 0.25
    results: Share = 0.25
    answer: Share = 0.1

    @model_validator(mode="after")
    def _within_the_window(self) -> Self:
        if (total := round(sum(self.model_dump().values()), 6)) > 1:
            raise ValueError(f"the shares add up to {total:g} with their defaults, and the window is 1. Lower one")
        return self


class Config(Settings):
    history_turns: int = Field(default=20, ge=0, le=1000)
    chatter_messages: int = Field(default=30, ge=0, le=1000)
    chatter_tokens: NonNegativeInt = 1500
    result_tokens: int = Field(default=8000, ge=100)
    shares: Shares = Field(default_factory=Shares)
    summary_tokens: NonNegativeInt = 600
    summary_after_turns: PositiveInt = 6
    summary_idle_seconds: NonNegativeFloat = 15
