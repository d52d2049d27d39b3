"""Group commit: all batches that are waiting share one statement. If its answer is lost, it is sent again."""

import itertools
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import trio

from hubbub.kernel import backoff
from hubbub.plugins.storage.common.keys import name_of, pack, pack_provenance
from hubbub.plugins.storage.common.stores import call_back
from hubbub.plugins.storage.postgres.layout import as_bytes, quoted, split
from hubbub.plugins.storage.postgres.pool import Lost, Pool
from hubbub.schemas import Batch, Log, StoreError, encode, new_id

MAX_JOBS = 512
GROUP_BYTES = 16 * 2**20
SHIELD_SECONDS = 10


@dataclass
class _Job:
    batches: Sequence[Batch]
    encoded: list[bytes]
    done: trio.Event = field(default_factory=trio.Event)
    revisions: Sequence[int | None] = ()
    error: str = "the store is closed"


class Writer:
    """Every commit is durable: this process outlives a crash of the server, and would remember what that undid."""

    def __init__(self, pool: Pool) -> None:
        self._pool, self._id, self._serials = pool, new_id(), itertools.count(1)
        self._send, self._jobs = trio.open_memory_channel[_Job](MAX_JOBS)
        self._statement = f"SELECT {quoted(pool.config)}.commit_group(%s, %s, %s::jsonb)"

    async def commit(self, batches: Sequence[Batch]) -> list[int | None]:
        """While the server is away the wait can be cancelled, which is then like a crash: it may yet commit."""
        job = _Job(batches, [*map(_encoded, batches)])
        with suppress(trio.BrokenResourceError):
            await self._send.send(job)
            with trio.move_on_after(SHIELD_SECONDS, shield=True):
                await job.done.wait()
            if not job.done.is_set():
                await job.done.wait()
        if job.error:
            raise StoreError(job.error)
        return list(job.revisions)

    async def run(self) -> None:
        group: list[_Job] = []
        try:
            async for first in self._jobs:
                group, size = [first], sum(map(len, first.encoded))
                while size < GROUP_BYTES and self._jobs.statistics().current_buffer_used:
                    group.append(self._jobs.receive_nowait())
                    size += sum(map(len, group[-1].encoded))
                await self._commit_group(group)
        finally:
            group += [self._jobs.receive_nowait() for _ in range(self._jobs.statistics().current_buffer_used)]
            for job in group:
                job.done.set()
            self._jobs.close()

    async def _commit_group(self, group: list[_Job]) -> None:
        try:
            revisions, error = iter(await self._send_group([one for job in group for one in job.encoded])), ""
        except StoreError as failure:
            error = str(failure)
        for job in group:
            job.error = error
            job.done.set()
            if not error:
                job.revisions = [next(revisions) for _ in job.batches]
                call_back(job.batches, job.revisions)

    async def _send_group(self, batches: Sequence[bytes]) -> list[int | None]:
        """A `StoreError` promises that nothing was written, so once that is in doubt only an answer ends the wait."""
        values = self._id, next(self._serials), f"[{b','.join(batches).decode()}]"
        deadline, in_doubt, failures = trio.current_time() + self._pool.config.wait_seconds, False, 0
        while True:
            try:
                return list((await self._pool.once(lambda db: db.execute(self._statement, values).fetchall()))[0][0])
            except Lost as lost:
                in_doubt |= lost.sent
                if not in_doubt and trio.current_time() > deadline:
                    raise self._pool.unreachable(lost) from None
            await trio.sleep(backoff(failures := failures + 1, first=0.05, most=0.5))


def _encoded(batch: Batch) -> bytes:
    """As `commit_group` in store.sql reads it. A time goes as text, since JSON has no infinity."""
    conditions = [(name_of(table), *split(pack(key))[:2], version) for table, key, version in batch.conditions]
    writes: list[tuple[object, ...]] = []
    appended = Counter[tuple[str, bytes, bytes]]()
    for write in batch.writes:
        head, digest, tail = split(pack(write.key))
        place, position = (name_of(write.collection), head, digest), write.position
        if write.data is None:
            writes.append((*place, position))
            continue
        if isinstance(write.collection, Log) and not position:
            position = appended[place] = appended[place] - 1
        times = (None if time is None else repr(float(time)) for time in (write.due, write.expires))
        writes.append((*place, position, tail, *map(as_bytes, pack_provenance(write.provenance)), *times, write.data))
    return encode([conditions, writes])
