"""The conformance suites for stores and their leases. Subclass one, and give it a fixture `provider`.

Each test needs empty data, and all that it opens with that provider must share them.
"""

import random
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any

import pytest
import trio

from hubbub.contrib.testing.provider import Provider
from hubbub.kernel import App
from hubbub.schemas import (
    ABSENT,
    OPERATOR,
    Audience,
    Batch,
    Chat,
    Conflict,
    Key,
    Lease,
    Leases,
    Log,
    Namespace,
    Provenance,
    Scope,
    Store,
    StoreError,
    Table,
)

__all__ = ["LeasesSuite", "StoreSuite"]

PATIENCE_SECONDS = 60
COUNTS, LINES = Table("test", "counts", int), Log("test", "lines", str)
NOTES = Table("other", "notes", str, personal=True)
CHAT = Chat(adapter="qq", id="group:900")


def _putting(*keys: Key, table: Table[Any] = COUNTS, value: object = 1, **options: Any) -> Batch:
    batch = Batch()
    for key in keys:
        batch.put(table, key, value, **options)
    return batch


class StoreSuite:
    @pytest.fixture
    async def store(self, provider: Provider) -> AsyncIterator[Store]:
        async with provider.open(Store) as store:
            yield store

    async def test_a_batch_spans_namespaces_and_survives_reopening(self, provider: Provider) -> None:
        async with provider.open(Store) as store:
            batch = _putting(("a",))
            batch.put(NOTES, ("n",), "hello", provenance=(origin := Provenance(Scope("user", "qq:1"), ("qq:1",))))
            revision = await store.commit(batch)
        async with provider.open(Store) as store:
            note = await store.get(NOTES, ("n",), audience=OPERATOR)
            assert (note.value, note.version, note.provenance) == ("hello", revision, origin)
            assert (await store.get(COUNTS, ("a",))).version == revision

    async def test_a_failed_condition_writes_nothing_and_spares_the_rest_of_its_group(self, store: Store) -> None:
        batches = [_putting(("a",), (str(n),), value=n) for n in range(3)]
        called: list[int] = []
        for n, batch in enumerate(batches):
            batch.after_commit(partial(called.append, n))
        batches[0].expect(COUNTS, ("a",), ABSENT)
        batches[1].expect(COUNTS, ("a",), ABSENT)
        first, second, third = await store.commit_each(batches)
        assert second is None
        assert first is not None
        assert first < (third or 0)
        assert called == [0, 2]
        assert [found.key for found in await store.scan(COUNTS)] == [("0",), ("2",), ("a",)]
        (stale := Batch()).expect(COUNTS, ("a",), first)
        with pytest.raises(Conflict):
            await store.commit(stale)

    async def test_two_processes_lose_no_update(self, provider: Provider) -> None:
        async def count(store: Store) -> None:
            for _ in range(20):
                while True:
                    old = await store.get(COUNTS, ("n",))
                    batch = _putting(("n",), value=old.value + 1 if old else 1)
                    batch.expect(COUNTS, ("n",), old.version if old else ABSENT)
                    if await store.commit_each([batch]) != [None]:
                        break

        async with provider.open(Store) as one, provider.open(Store) as other:
            async with trio.open_nursery() as nursery:
                for store in (one, other, one, other):
                    nursery.start_soon(count, store)
            assert (await one.get(COUNTS, ("n",))).value == 80

    async def test_scans_page_within_a_prefix_in_both_directions(self, store: Store) -> None:
        await store.commit(_putting(("a", "1"), ("a", "2"), ("a", "3"), ("ab", "1"), ("", "9")))

        async def keys(**options: Any) -> list[str]:
            return [found.key[1] for found in await store.scan(COUNTS, ("a",), limit=2, **options)]

        assert await keys() == ["1", "2"]
        assert await keys(after=("a", "2")) == ["3"]
        assert await keys(reverse=True) == ["3", "2"]
        assert await keys(reverse=True, after=("a", "2")) == ["1"]

    async def test_a_log_is_a_queue_whose_positions_never_return(self, store: Store) -> None:
        batch = Batch()
        for key, line in (("a", "one"), ("b", "other"), ("a", "two")):
            batch.append(LINES, ("q", key), line)
        revision = await store.commit(batch)
        assert [(e.value, e.version) for e in await store.read(LINES, ("q", "a"))] == [
            ("one", revision),
            ("two", revision + 1),
        ]
        (batch := Batch()).remove(LINES, ("q", "a"), revision + 1)
        batch.remove(LINES, ("q", "b"), revision)
        batch.append(LINES, ("q", "a"), "three")
        await store.commit(batch, durable=False)
        assert [e.value for e in await store.read(LINES, ("q", "a"), after=revision + 1)] == ["three"]
        assert await store.keys(LINES, ("q",)) == [("q", "a")]

    async def test_due_records_come_earliest_first_and_expired_ones_are_swept(self, store: Store) -> None:
        batch = _putting(("a", "never"))
        for key, due in ((("a", "late"), 30), (("a", "soon"), 20), (("a", "first"), 10), (("b", "other"), 5)):
            batch.extend(_putting(key, due=due, expires=due))
        await store.commit(batch)
        assert [found.key[1] for found in await store.due(COUNTS, ("a",), 25)] == ["first", "soon"]
        await store.sweep(25)
        assert [found.key[1] for found in await store.scan(COUNTS)] == ["late", "never"]

    async def test_reads_name_an_audience_and_filter_before_the_limit(self, store: Store) -> None:
        for n, user in enumerate(["qq:1", "qq:1", "qq:12"]):
            origin = Provenance(Scope("user", user), (user,))
            await store.commit(_putting((str(n),), table=NOTES, value=user, provenance=origin))
        audience = Audience(frozenset({Scope("user", "qq:12")}))
        assert [found.value for found in await store.scan(NOTES, limit=1, audience=audience)] == ["qq:12"]
        assert await store.get(NOTES, ("0",), audience=audience) is None
        assert await store.scan(NOTES, audience=Audience()) == []
        with pytest.raises(ValueError, match="audience"):
            await store.scan(NOTES)
        assert await store.erase(NOTES, (), "qq:1") == 2
        assert [found.value for found in await store.scan(NOTES, audience=OPERATOR)] == ["qq:12"]

    async def test_migrations_run_once_in_order_and_newer_data_is_refused(self, store: Store) -> None:
        def applying(change: Callable[[int], int]) -> Callable[[Store, Batch], Awaitable[None]]:
            async def migrate(store: Store, batch: Batch) -> None:
                batch.put(COUNTS, ("n",), change((await store.scan(COUNTS))[0].value))

            return migrate

        third = Namespace("test", 3, {1: applying(lambda n: n + 1), 2: applying(lambda n: n * 10)})
        await store.open(Namespace("test"))
        await store.commit(_putting(("n",)))
        await store.open(third)
        await store.open(third)
        with pytest.raises(StoreError, match="`test`"):
            await store.open(Namespace("test"))
        assert [found.value for found in await store.scan(COUNTS)] == [20]

    async def test_keys_are_any_text_and_sort_by_code_point(self, store: Store) -> None:
        parts = ["", "\0", "%", "'", "B", "_", "a", "a\0", "a ", "a/b", "\\", "é", "界", "😀"]
        keys = sorted((one, other) for one in parts for other in ("", "b"))
        await store.commit(_putting(*reversed(keys)))
        assert [found.key for found in await store.scan(COUNTS)] == keys
        for part in parts:
            assert [found.key for found in await store.scan(COUNTS, (part,))] == [(part, ""), (part, "b")]

    async def test_keys_may_be_long_and_differ_only_at_their_ends(self, store: Store) -> None:
        stem = random.Random(0).randbytes(5000).hex()
        await store.commit(_putting(*(keys := [(stem, end) for end in "abc"]), (stem + "0", "a")))
        assert [found.key for found in await store.scan(COUNTS, (stem,))] == keys
        assert [found.key for found in await store.scan(COUNTS, (stem,), after=keys[2], reverse=True)] == keys[1::-1]
        (batch := Batch()).append(LINES, keys[0], "a")
        batch.append(LINES, keys[1], "b")
        await store.commit(batch)
        assert await store.keys(LINES, (), after=keys[0]) == [keys[1]]
        assert [entry.value for entry in await store.read(LINES, keys[1])] == ["b"]

    async def test_collections_keep_apart_and_a_deleted_record_is_absent(self, store: Store) -> None:
        twins, text = [Table("test", "texts", str), Table("other", "counts", str)], "nul \0 😀"
        for table in twins:
            await store.commit(_putting(("a",), table=table, value=text))
        version = await store.commit(_putting(("a",)))
        (batch := Batch()).delete(COUNTS, ("a",))
        await store.commit(batch)
        assert await store.get(COUNTS, ("a",)) is None
        assert [found.value for table in twins for found in await store.scan(table)] == [text, text]
        (batch := _putting(("a",))).expect(COUNTS, ("a",), ABSENT)
        assert await store.commit(batch) > version

    async def test_a_log_is_read_between_positions_and_rewritten_in_place(self, store: Store) -> None:
        batch = Batch()
        for line in "abcd":
            batch.append(LINES, ("k",), line)
        first = await store.commit(batch)
        (batch := Batch()).rewrite(LINES, ("k",), first + 1, "B")
        await store.commit(batch)
        between = await store.read(LINES, ("k",), after=first, before=first + 3)
        assert [(entry.value, entry.version) for entry in between] == [("B", first + 1), ("c", first + 2)]
        assert [entry.value for entry in await store.read(LINES, ("k",), limit=2, reverse=True)] == ["d", "c"]


async def _lease_of(chat: Chat, app: App) -> Lease:
    leases: Leases = await app.get(Leases)
    found: list[Lease] = []

    async def note(lease: Lease) -> None:
        if lease.partition == leases.partition(chat):
            found.append(lease)
            waiting.cancel()

    with trio.move_on_after(PATIENCE_SECONDS) as waiting:
        await leases.hold(note)
    assert found, f"the process did not get the chat's lease within {PATIENCE_SECONDS} s"
    return found[0]


class LeasesSuite:
    async def test_a_successor_takes_over_a_partition_and_fences_the_old_holder_out(self, provider: Provider) -> None:
        async with (first := provider.app(serving=True)).running():
            (old := await _lease_of(CHAT, first)).fence(stale := Batch())
            await (await first.get(Store)).commit(stale)
        async with (second := provider.app(serving=True)).running():
            (new := await _lease_of(CHAT, second)).fence(fresh := Batch())
            store: Store = await second.get(Store)
            await store.commit(fresh)
            with pytest.raises(Conflict):
                await store.commit(stale)
        assert (new.partition, new.transient) == (old.partition, False)

    async def test_threads_go_with_their_channel(self, provider: Provider) -> None:
        async with (app := provider.app(serving=True)).running():
            leases: Leases = await app.get(Leases)
            threads = [Chat(adapter=CHAT.adapter, id=CHAT.id, thread=str(number)) for number in range(9)]
            assert set(map(leases.partition, threads)) == {leases.partition(CHAT)}

    async def test_a_command_has_a_partition_of_its_own_beside_a_running_bot(self, provider: Provider) -> None:
        async with (bot := provider.app(serving=True)).running(), (command := provider.app()).running(Leases):
            served, private = await _lease_of(CHAT, bot), await _lease_of(CHAT, command)
            served.fence(batch := Batch())
            private.fence(batch)
            await (await bot.get(Store)).commit(batch)
        assert private.transient
        assert private.partition != served.partition
