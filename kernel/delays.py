"""How long to wait before trying again."""

import random


def backoff(failures: int, *, first: float = 0.5, most: float = 30.0) -> float:
    """Seconds to wait after so many failures in a row: doubling from `first`, with jitter, up to `most`."""
    return min(most, first * 2.0 ** min(failures - 1, 32)) * random.uniform(0.75, 1.0)
