"""Discord's rate limits, learnt from its headers, so that a request that would be refused is never made."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from hubbub.plugins.adapters.common.recent import Recent

REQUESTS_PER_SECOND = 50  # over all routes. No header tells of it
MAX_BUCKETS = 4096


@dataclass
class _Bucket:
    remaining: int
    resets: float


class Buckets:
    """A route is a method and a path without its ids. Routes may share a bucket; each channel or server has its own."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}  # by route, of which there are a dozen
        self._buckets: Recent[tuple[str, str], _Bucket] = Recent(MAX_BUCKETS)
        self._latest: deque[float] = deque(maxlen=REQUESTS_PER_SECOND)
        self._closed_until = float("-inf")

    def take(self, route: str, resource: str, now: float) -> float:
        """Count a request and give 0, or else give the seconds until one may be made."""
        bucket, free_at = self._buckets.get(self._key(route, resource)), self._closed_until
        if len(self._latest) == REQUESTS_PER_SECOND:
            free_at = max(free_at, self._latest[0] + 1)
        if bucket and bucket.remaining <= 0:
            free_at = max(free_at, bucket.resets)
        if free_at > now:
            return free_at - now
        self._latest.append(now)
        if bucket:
            bucket.remaining -= 1
        return 0

    def learn(self, route: str, resource: str, headers: Mapping[str, str], now: float) -> None:
        try:
            name, remaining = headers["x-ratelimit-bucket"], int(headers["x-ratelimit-remaining"])
            resets = now + float(headers["x-ratelimit-reset-after"])
        except (KeyError, ValueError):
            return
        self._names[route] = name
        if (known := self._buckets.get((name, resource))) and known.resets > now:
            remaining = min(remaining, known.remaining)  # answers overtake each other
        self._buckets.put((name, resource), _Bucket(remaining, resets))

    def close(self, route: str, resource: str, until: float, *, everywhere: bool) -> None:
        """After a 429."""
        if everywhere:
            self._closed_until = until
        else:
            self._buckets.put(self._key(route, resource), _Bucket(0, until))

    def _key(self, route: str, resource: str) -> tuple[str, str]:
        return self._names.get(route, route), resource
