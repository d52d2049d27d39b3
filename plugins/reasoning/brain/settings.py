"""The `[plugins.brain]` table."""

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from hubbub.kernel import Settings


class Config(Settings):
    max_steps: PositiveInt = 15
    empty_retries: NonNegativeInt = 2
    max_tools: PositiveInt = 24
    max_parallel_tools: PositiveInt = 8
    max_calls_per_round: PositiveInt = 32
    tool_retries: NonNegativeInt = 2
    breaker_failures: PositiveInt = 5
    breaker_seconds: PositiveFloat = 60
