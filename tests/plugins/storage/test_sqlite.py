import sqlite3
from contextlib import asynccontextmanager, closing

import pytest
import trio
from hypothesis import given, settings
from hypothesis import strategies as st

from hubbub.kernel import App
from hubbub.plugins.storage.sqlite.layout import pack, span, unpack
from hubbub.schemas import (
    ABSENT,
    OPERATOR,
    Audience,
    Batch,
    Chat,
    Conflict,
    HubbubError,
    Leases,
    Log,
    Namespace,
    Provenance,
    Scope,
    Store,
    StoreError,
    Table,
)

COUNTS, LINES = Table("test", "counts", int), Log("test", "lines", str)
NOTES = Table("other", "notes", str, personal=True)


def load(folder, **options):
    (folder / "plugins.toml").write_text('[agents.a]\nplugins = ["sqlite"]')
    return App(folder / "plugins.toml", **options)


@asynccontextmanager
async def opened(folder):
    async with (app := load(folder, serving=False)).running(Store):
        yield await app.get(Store)


def putting(*keys, table=COUNTS, value=1, **options):
    batch = Batch()
    for key in keys:
        batch.put(table, key, value, **options)
    return batch


async def test_a_batch_spans_namespaces_and_survives_reopening(tmp_path):
    async with opened(tmp_path) as store:
        batch = putting(("a",))
        batch.put(NOTES, ("n",), "hello", provenance=(origin := Provenance(Scope("user", "qq:1"), ("qq:1",))))
        revision = await store.commit(batch)
    async with opened(tmp_path) as store:
        note = await store.get(NOTES, ("n",), audience=OPERATOR)
        assert (note.value, note.version, note.provenance) == ("hello", revision, origin)
        assert (await store.get(COUNTS, ("a",))).version == revision


async def test_a_failed_condition_writes_nothing_and_spares_the_rest_of_its_group(tmp_path):
    async with opened(tmp_path) as store:
        batches, called = [putting(("a",), (str(n),), value=n) for n in range(3)], []
        for n, batch in enumerate(batches):
            batch.after_commit(lambda n=n: called.append(n))
        batches[0].expect(COUNTS, ("a",), ABSENT)
        batches[1].expect(COUNTS, ("a",), ABSENT)
        first, second, third = await store.commit_each(batches)
        assert second is None
        assert first < third
        assert called == [0, 2]
        assert [found.key for found in await store.scan(COUNTS)] == [("0",), ("2",), ("a",)]
        (stale := Batch()).expect(COUNTS, ("a",), first)
        with pytest.raises(Conflict):
            await store.commit(stale)


async def test_two_writers_on_one_file_lose_no_update(tmp_path):
    async def count(store):
        for _ in range(20):
            while True:
                old = await store.get(COUNTS, ("n",))
                batch = putting(("n",), value=old.value + 1 if old else 1)
                batch.expect(COUNTS, ("n",), old.version if old else ABSENT)
                if await store.commit_each([batch]) != [None]:
                    break

    async with opened(tmp_path) as one, opened(tmp_path) as other:
        async with trio.open_nursery() as nursery:
            for store in (one, other, one, other):
                nursery.start_soon(count, store)
        assert (await one.get(COUNTS, ("n",))).value == 80


async def test_waiting_batches_share_one_flush(tmp_path):
    async with opened(tmp_path) as store:
        statements = []
        store._writer._db.set_trace_callback(statements.append)
        async with trio.open_nursery() as nursery:
            for n in range(200):
                nursery.start_soon(store.commit, putting((str(n),)))
        assert statements.count("COMMIT") <= 2
        assert store._writer._db.execute("PRAGMA synchronous").fetchone() == (2,)
        assert store._writer._db.execute("PRAGMA journal_mode").fetchone() == ("wal",)


async def test_scans_page_within_a_prefix_in_both_directions(tmp_path):
    async with opened(tmp_path) as store:
        await store.commit(putting(("a", "1"), ("a", "2"), ("a", "3"), ("ab", "1"), ("", "9")))

        async def keys(**options):
            return [found.key[1] for found in await store.scan(COUNTS, ("a",), limit=2, **options)]

        assert await keys() == ["1", "2"]
        assert await keys(after=("a", "2")) == ["3"]
        assert await keys(reverse=True) == ["3", "2"]
        assert await keys(reverse=True, after=("a", "2")) == ["1"]


async def test_a_log_is_a_queue_whose_positions_never_return(tmp_path):
    async with opened(tmp_path) as store:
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


async def test_due_records_come_earliest_first_and_expired_ones_are_swept(tmp_path):
    async with opened(tmp_path) as store:
        batch = putting(("a", "never"))
        for key, due in ((("a", "late"), 30), (("a", "soon"), 20), (("a", "first"), 10), (("b", "other"), 5)):
            batch.extend(putting(key, due=due, expires=due))
        await store.commit(batch)
        assert [found.key[1] for found in await store.due(COUNTS, ("a",), 25)] == ["first", "soon"]
        await store.sweep(25)
        assert [found.key[1] for found in await store.scan(COUNTS)] == ["late", "never"]


async def test_reads_name_an_audience_and_filter_before_the_limit(tmp_path):
    async with opened(tmp_path) as store:
        for n, user in enumerate(["qq:1", "qq:1", "qq:12"]):
            origin = Provenance(Scope("user", user), (user,))
            await store.commit(putting((str(n),), table=NOTES, value=user, provenance=origin))
        audience = Audience(frozenset({Scope("user", "qq:12")}))
        assert [found.value for found in await store.scan(NOTES, limit=1, audience=audience)] == ["qq:12"]
        assert await store.get(NOTES, ("0",), audience=audience) is None
        assert await store.scan(NOTES, audience=Audience()) == []
        with pytest.raises(ValueError, match="audience"):
            await store.scan(NOTES)
        assert await store.erase(NOTES, (), "qq:1") == 2
        assert [found.value for found in await store.scan(NOTES, audience=OPERATOR)] == ["qq:12"]


async def test_migrations_run_once_in_order_and_newer_data_is_refused(tmp_path):
    def applying(change):
        async def migrate(store, batch):
            batch.put(COUNTS, ("n",), change((await store.get(COUNTS, ("n",))).value))

        return migrate

    third = Namespace("test", 3, {1: applying(lambda n: n + 1), 2: applying(lambda n: n * 10)})
    async with opened(tmp_path) as store:
        await store.open(Namespace("test"))
        await store.commit(putting(("n",)))
        await store.open(third)
        await store.open(third)
        with pytest.raises(StoreError, match="has format 3, and this version reads 1"):
            await store.open(Namespace("test"))
        assert (await store.get(COUNTS, ("n",))).value == 20


@pytest.mark.parametrize("problem", ["Upgrade Hubbub", "not a database"])
async def test_a_foreign_file_is_refused_untouched(tmp_path, problem):
    (path := tmp_path / ".hubbub" / "sqlite.db").parent.mkdir()
    if problem == "Upgrade Hubbub":
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA user_version = 99")
    else:
        path.write_text("my notes " * 100)
    before = path.read_bytes()
    with pytest.raises(StoreError, match=problem):
        async with opened(tmp_path):
            pass
    assert path.read_bytes() == before


async def test_a_full_disk_refuses_clearly_and_recovers(tmp_path):
    async with opened(tmp_path) as store:
        store._writer._db.execute("PRAGMA max_page_count = 1")
        (batch := Batch()).append(LINES, ("a",), "x" * 100_000)
        with pytest.raises(StoreError, match=r"disk is full\. Free some disk space"):
            await store.commit(batch)
        assert await store.read(LINES, ("a",)) == []
        store._writer._db.execute("PRAGMA max_page_count = 100000")
        await store.commit(batch)
        assert len(await store.read(LINES, ("a",))) == 1


async def held_by(app):
    leases = []

    async def note(lease):
        leases.append(lease)

    async with trio.open_nursery() as nursery:
        nursery.start_soon((await app.get(Leases)).hold, note)
        await trio.testing.wait_all_tasks_blocked()
        nursery.cancel_scope.cancel()
    return leases


async def test_one_process_serves_a_folder_and_a_successor_fences_it_out(tmp_path):
    async with (first := load(tmp_path)).running():
        old = (await held_by(first))[0]
        with pytest.raises(HubbubError, match="another `hubbub run` is serving"):
            async with load(tmp_path).running():
                pass
        old.fence(batch := Batch())
        await (await first.get(Store)).commit(batch)
    async with (second := load(tmp_path)).running():
        with pytest.raises(Conflict):
            await (await second.get(Store)).commit(batch)


async def test_a_command_keeps_its_chats_out_of_the_running_bots_partitions(tmp_path):
    chat = Chat(adapter="console", id="terminal")
    async with (bot := load(tmp_path)).running(), (command := load(tmp_path, serving=False)).running(Leases):
        served = {lease.partition for lease in await held_by(bot)}
        assert (await bot.get(Leases)).partition(chat) in served
        assert (await command.get(Leases)).partition(chat) not in served


KEYS = st.lists(st.text("\x00\x01\x02a1界", max_size=3), max_size=3).map(tuple)


@given(KEYS, KEYS)
@settings(derandomize=True, max_examples=300)
def test_packed_keys_keep_their_parts_order_and_prefixes(one, other):
    assert unpack(pack(one)) == one
    assert (pack(one) < pack(other)) == (one < other)
    if one:
        start, end = span(one)
        assert (start <= pack(other) < end) == (other[: len(one)] == one)
