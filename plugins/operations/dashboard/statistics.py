"""Running totals for each minute and hour, so that a chart reads a few records however busy the bot was."""

import math
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

import trio

from hubbub.kernel import Instance
from hubbub.plugins.operations.dashboard.records import FIGURES, NAMESPACE, Figures
from hubbub.schemas import Batch, Bus, Clock, Key, MessageSettled, ModelCalled, PartSent, Store, StoreError, TurnChanged

MINUTE, HOUR = 60, 3600
KEPT = {MINUTE: 2 * HOUR, HOUR: 31 * 24 * HOUR}
FLUSH_SECONDS = 5
BAND = 1.1  # each band of latencies ends this much above the one before


@dataclass
class _Unsaved:
    counts: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    latencies: Counter[int] = field(default_factory=Counter)


def total(parts: Iterable[Figures | _Unsaved]) -> Figures:
    whole = _Unsaved()
    for part in parts:
        whole.latencies.update(part.latencies)
        for name, count in part.counts.items():
            whole.counts[name] += count
    return Figures(counts=dict(whole.counts), latencies=dict(whole.latencies))


def percentile(latencies: Mapping[int, int], share: float) -> float | None:
    """In seconds, within 5%."""
    left = sum(latencies.values()) * share
    for band in sorted(latencies):
        if (left := left - latencies[band]) <= 0:
            return BAND**band / 1000
    return None


class Statistics:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store, self._clock = store, clock
        self._unsaved: defaultdict[tuple[str, int], _Unsaved] = defaultdict(_Unsaved)
        self._saving = trio.Lock()

    async def series(self, agent: str, step: int, count: int) -> dict[int, Figures]:
        """The last `count` spans of `step` seconds, by their starts."""
        await self.flush()
        length = HOUR if step >= HOUR else MINUTE
        first = (int(self._clock.now()) // step - count + 1) * step
        spans: dict[int, list[Figures]] = {first + step * place: [] for place in range(count)}
        after, most = _key(agent, length, first - 1), count * step // length
        for stored in await self._store.scan(FIGURES, after[:2], after=after, limit=most):
            spans.get(int(stored.key[2]) // step * step, []).append(stored.value)
        return {start: total(parts) for start, parts in spans.items()}

    async def flush(self) -> None:
        """While the store fails, figures are dropped."""
        async with self._saving:
            unsaved, self._unsaved = self._unsaved, defaultdict(_Unsaved)
            sums: defaultdict[tuple[str, int, int], list[Figures | _Unsaved]] = defaultdict(list)
            for (agent, minute), part in unsaved.items():
                for length in KEPT:
                    sums[agent, length, minute // length * length].append(part)
            batch = Batch()
            with suppress(StoreError):
                for (agent, length, start), parts in sums.items():
                    old = await self._store.get(FIGURES, key := _key(agent, length, start))
                    batch.put(FIGURES, key, total([*parts, old.value] if old else parts), expires=start + KEPT[length])
                if batch.writes:
                    await self._store.commit(batch, durable=False)

    async def keep_flushing(self) -> None:
        while True:
            await trio.sleep(FLUSH_SECONDS)
            await self.flush()

    def _now(self, agent: str) -> _Unsaved:
        return self._unsaved[agent, int(self._clock.now()) // MINUTE * MINUTE]

    async def settled(self, _: str, event: MessageSettled) -> None:
        self._now(event.agent).counts["answered" if event.fate.status == "answered" else "unanswered"] += 1

    async def ended(self, _: str, event: TurnChanged) -> None:
        if event.outcome and event.outcome.status == "FAILED":
            self._now(event.agent).counts["failed_turns"] += 1
        elif event.outcome and event.outcome.text:
            self._now(event.agent).latencies[round(math.log(max(event.seconds * 1000, 1), BAND))] += 1

    async def called(self, _: str, event: ModelCalled) -> None:
        counts = self._now(event.agent).counts
        counts["input_tokens"] += event.usage.prompt_tokens
        counts["output_tokens"] += event.usage.completion_tokens
        counts["cost"] += event.usage.cost
        counts["failed_calls"] += bool(event.error)

    async def rejected(self, _: str, event: PartSent) -> None:
        self._now(event.part.agent).counts["failed_sends"] += 1


def _key(agent: str, length: int, start: int) -> Key:
    return agent, str(length), f"{start:012d}"


@asynccontextmanager
async def open_statistics(instance: Instance, store: Store, bus: Bus, clock: Clock) -> AsyncIterator[Statistics]:
    await store.open(NAMESPACE)
    statistics = Statistics(store, clock)
    if not instance.serving:
        yield statistics
        return
    async with (
        bus.subscribe("settled.*.*", MessageSettled, statistics.settled),
        bus.subscribe("turn.*.ended", TurnChanged, statistics.ended),
        bus.subscribe("model.*.*", ModelCalled, statistics.called),
        bus.subscribe("send.*.rejected", PartSent, statistics.rejected),
        trio.open_nursery() as nursery,
    ):
        nursery.start_soon(statistics.keep_flushing)
        yield statistics
        await statistics.flush()
        nursery.cancel_scope.cancel()
