"""Several API keys: used in rotation, while one that the server refuses rests."""

import trio

REFUSED_SECONDS = 600
LIMITED_SECONDS = 10


class KeyRing:
    def __init__(self, keys: tuple[str, ...]) -> None:
        self._rests_until = dict.fromkeys(keys or ("",), -float("inf"))  # the next in turn comes first

    def take(self) -> str:
        """If all rest, the one that is back first: only the server knows whether it is."""
        now, rests = trio.current_time(), self._rests_until
        key = min(rests, key=lambda key: max(rests[key], now))
        rests[key] = rests.pop(key)
        return key

    def rest(self, key: str, seconds: float) -> bool:
        """Whether another key is free to try."""
        now = trio.current_time()
        self._rests_until[key] = now + seconds
        return any(until <= now for until in self._rests_until.values())
