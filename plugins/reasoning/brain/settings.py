"""The `[plugins.brain]` table."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from hubbub.kernel import Settings


class Config(Settings):
    strategy: str = "auto"
    max_steps: PositiveInt = 15
    max_replans: NonNegativeInt = 2
    max_consecutive_failures: PositiveInt = 3
    heartbeat_timeout_seconds: PositiveFloat = 60
    max_repeats: int = Field(default=3, ge=2)
    max_parallel_steps: PositiveInt = 4
    ask_seconds: PositiveFloat = 600
    empty_retries: NonNegativeInt = 2
    max_tools: PositiveInt = 24
    max_parallel_tools: PositiveInt = 8
    max_calls_per_round: PositiveInt = 32
    tool_retries: NonNegativeInt = 2
    breaker_failures: PositiveInt = 5
    breaker_seconds: PositiveFloat = 60
