"""`sqlite` under the suites for stores and leases, and then what is its own."""

import sqlite3
from contextlib import asynccontextmanager, closing

import pytest
import trio
from hypothesis import given, settings
from hypothesis import strategies as st

from hubbub.contrib.testing import Provider
from hubbub.contrib.testing.stores import LeasesSuite, StoreSuite
from hubbub.kernel import App
from hubbub.plugins.storage.common.keys import pack, span, unpack
from hubbub.schemas import Batch, HubbubError, Log, Namespace, Store, StoreError, Table

COUNTS, LINES = Table("test", "counts", int), Log("test", "lines", str)


def load(folder, **options):
    (folder / "plugins.toml").write_text('[agents.a]\nplugins = ["sqlite"]')
    return App(folder / "plugins.toml", **options)


@asynccontextmanager
async def opened(folder):
    async with (app := load(folder, serving=False)).running(Store):
        yield await app.get(Store)


class TestSqlite(StoreSuite, LeasesSuite):
    @pytest.fixture
    def provider(self, tmp_path):
        return Provider({"use": "sqlite"}, tmp_path)


async def test_waiting_batches_share_one_flush(tmp_path):
    async with opened(tmp_path) as store:
        statements = []
        store._writer._db.set_trace_callback(statements.append)
        async with trio.open_nursery() as nursery:
            for n in range(200):
                (batch := Batch()).put(COUNTS, (str(n),), 1)
                nursery.start_soon(store.commit, batch)
        assert statements.count("COMMIT") <= 2
        assert store._writer._db.execute("PRAGMA synchronous").fetchone() == (2,)
        assert store._writer._db.execute("PRAGMA journal_mode").fetchone() == ("wal",)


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


async def test_one_process_serves_a_folder(tmp_path):
    async with load(tmp_path).running():
        with pytest.raises(HubbubError, match="another `hubbub run` is serving"):
            async with load(tmp_path).running():
                pass


async def test_newer_data_is_refused_with_both_formats(tmp_path):
    async with opened(tmp_path) as store:
        await store.open(Namespace("test", 3))
        with pytest.raises(StoreError, match="has format 3, and this version reads 1"):
            await store.open(Namespace("test"))


KEYS = st.lists(st.text("\x00\x01\x02a1界", max_size=3), max_size=3).map(tuple)


@given(KEYS, KEYS)
@settings(derandomize=True, max_examples=300)
def test_packed_keys_keep_their_parts_order_and_prefixes(one, other):
    assert unpack(pack(one)) == one
    assert (pack(one) < pack(other)) == (one < other)
    if one:
        start, end = span(one)
        assert (start <= pack(other) < end) == (other[: len(one)] == one)
