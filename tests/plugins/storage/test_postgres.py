"""`postgres` under the suites for stores and leases, and then what is its own."""

import psycopg
import pytest
import trio
from ports import free_port
from postgres_server import PASSWORD

from hubbub.contrib.testing import Provider
from hubbub.contrib.testing.indexes import ALL, C, entry, ids
from hubbub.contrib.testing.stores import COUNTS, LINES, LeasesSuite, StoreSuite
from hubbub.schemas import Batch, HubbubError, Index, InputError, Store, StoreError


@pytest.fixture
def provider(table, tmp_path):
    return Provider(table, tmp_path)


class TestStore(StoreSuite, LeasesSuite):
    pass


def appending(line):
    (batch := Batch()).append(LINES, ("k",), line)
    return batch


async def lines(store):
    return [found.value for found in await store.read(LINES, ("k",), limit=10_000)]


async def test_a_crash_of_the_server_under_load_loses_and_repeats_nothing(provider, postgres):
    async with provider.open(Store) as store, trio.open_nursery() as nursery:

        async def write(name):
            for number in range(150):
                await store.commit(appending(f"{name} {number}"))
                if (name, number) == ("a", 50):
                    nursery.start_soon(trio.to_thread.run_sync, lambda: (postgres.stop(), postgres.start()))
                await store.get(COUNTS, ("n",))

        async with trio.open_nursery() as writers:
            for name in "abc":
                writers.start_soon(write, name)
        assert sorted(await lines(store)) == sorted(f"{name} {number}" for name in "abc" for number in range(150))


async def test_a_commit_whose_answer_is_lost_is_stored_once(table, postgres, tmp_path):
    swallow, swallowed = [], []

    async def relay(client):
        async def pipe(source, sink):
            async for data in source:
                if source is server and swallow:
                    swallowed.append(swallow.pop())
                    break
                await sink.send_all(data)
            both.cancel_scope.cancel()

        async with (
            client,
            await trio.open_tcp_stream("127.0.0.1", postgres.port) as server,
            trio.open_nursery() as both,
        ):
            both.start_soon(pipe, client, server)
            both.start_soon(pipe, server, client)

    async with trio.open_nursery() as nursery:
        port = free_port()
        await nursery.start(trio.serve_listeners, relay, await trio.open_tcp_listeners(port, host="127.0.0.1"))
        url = postgres.url.replace(f":{postgres.port}/", f":{port}/")
        async with Provider(table | {"url": url}, tmp_path).open(Store) as store:
            await store.commit(appending("first"))
            swallow.append(True)
            revision = await store.commit(appending("second"))
            assert swallowed
            assert await lines(store) == ["first", "second"]
            assert (await store.read(LINES, ("k",)))[-1].version == revision
        nursery.cancel_scope.cancel()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [(PASSWORD, "wrong-password", "password authentication failed"), ("/postgres", "/absent", "does not exist")],
)
async def test_a_wrong_login_is_named_at_once_and_without_the_password(table, tmp_path, old, new, cause):
    url = "postgresql://" + table["url"].removeprefix("postgresql://").replace(old, new)
    with pytest.raises(StoreError, match=cause) as caught:
        async with Provider(table | {"url": url, "wait_seconds": 3600}, tmp_path).open(Store):
            pass
    assert "wrong-password" not in str(caught.value)
    assert PASSWORD not in str(caught.value)


async def test_a_server_that_stays_away_is_an_error_after_wait_seconds(tmp_path):
    table = {"use": "postgres", "url": f"postgresql://127.0.0.1:{free_port()}/x", "wait_seconds": 0.1}
    with pytest.raises(StoreError, match=r"cannot reach PostgreSQL at 127\.0\.0\.1"):
        async with Provider(table, tmp_path).open(Store):
            pass


def test_a_url_of_another_kind_is_refused(tmp_path):
    with pytest.raises(InputError, match="postgresql://"):
        Provider({"use": "postgres", "url": "mysql://db"}, tmp_path).app()


async def test_a_newer_format_is_refused_untouched(provider, table):
    async with provider.open(Store) as store:
        await store.commit(appending("kept"))
    with psycopg.connect(table["url"], autocommit=True) as db:
        db.execute(f"UPDATE {table['db_schema']}.counter SET format = 2")
        with pytest.raises(StoreError, match="format 2"):
            async with provider.open(Store):
                pass
        assert db.execute(f"SELECT data FROM {table['db_schema']}.rows").fetchall() == [(b'"kept"',)]


async def test_a_second_bot_with_a_bus_of_its_own_is_refused(provider):
    async with provider.app(serving=True).running():
        with pytest.raises(HubbubError, match="another `hubbub run` is serving this store"):
            async with provider.app(serving=True).running():
                pass


async def test_names_of_any_length_are_indexed(provider):
    long = "".join(str(n * n) for n in range(2000))
    async with provider.open(Index) as index:
        await index.write((*C, long), [entry(long + end, "猫在睡觉", group=long) for end in "ab"])
        assert sorted(ids(await index.match((*C, long), "睡觉", ALL, 5))) == [long + "a", long + "b"]
