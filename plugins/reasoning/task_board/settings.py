"""The `[plugins.task_board]` table."""

from pydantic import PositiveFloat, field_validator

from hubbub.kernel import Settings

SELF = "self"


class Config(Settings):
    delegates: tuple[str, ...] = ()
    timeout_seconds: PositiveFloat = 1800
    wait_seconds: PositiveFloat = 600

    @field_validator("delegates")
    @classmethod
    def _not_self(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if SELF in names:
            raise ValueError(f"`{SELF}` stands for the agent itself, which needs no listing")
        return names
