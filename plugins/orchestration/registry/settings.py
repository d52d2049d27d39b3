"""The `[plugins.registry]` table."""

from typing import Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from hubbub.kernel import Settings


class Listing(Settings):
    version: str = ""
    endpoint: str = ""
    max_concurrent: PositiveInt = 4


class Config(Listing):
    heartbeat_seconds: PositiveFloat = 30
    offline_seconds: PositiveFloat = 90
    agents: dict[str, Listing] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _beats_in_time(self) -> Self:
        if self.offline_seconds <= self.heartbeat_seconds:
            raise ValueError("`offline_seconds` should be above `heartbeat_seconds`")
        return self

    def of(self, agent: str) -> Listing:
        own = self.agents.get(agent)
        return self.model_copy(update=own.model_dump(exclude_unset=True)) if own else self
