"""Transactions on the server, each in a thread. It connects on first use, so a bot starts while the server is down."""

from collections.abc import Callable
from typing import Any, TypeVar

import neo4j
import trio
from neo4j.exceptions import AuthError, DriverError, Neo4jError

from hubbub.schemas import IndexUnavailable

T = TypeVar("T")

Run = Callable[..., list[Any]]
"""From a statement and its parameters to its rows."""

CONNECTIONS = 8
RETRY_SECONDS = 2

_KEYED = ("HubbubCollection", "HubbubEntry", "HubbubTerm", "HubbubName")
_SCHEMA = (
    *(f"CREATE CONSTRAINT {label}_key IF NOT EXISTS FOR (n:{label}) REQUIRE n.key IS UNIQUE" for label in _KEYED),
    "CREATE INDEX HubbubEntry_collection IF NOT EXISTS FOR (n:HubbubEntry) ON (n.collection)",
    "CREATE INDEX HubbubEntry_part IF NOT EXISTS FOR (n:HubbubEntry) ON (n.part)",
)


class Server:
    def __init__(self, url: str, login: tuple[str, str] | None, database: str | None, seconds: float, table: str):
        self._url, self._database, self._seconds, self._table = url, database, seconds, table
        self._driver = neo4j.GraphDatabase.driver(
            url,
            auth=login,
            connection_timeout=seconds,
            connection_acquisition_timeout=seconds,
            max_transaction_retry_time=RETRY_SECONDS,
            notifications_min_severity="OFF",
            telemetry_disabled=True,
        )
        self._reading, self._writing = trio.CapacityLimiter(CONNECTIONS), trio.CapacityLimiter(1)
        self._prepared = False

    async def read(self, work: Callable[[Run], T]) -> T:
        if not self._prepared:
            await self.write(lambda _: None)
        return await self._threaded(work, writing=False)

    async def write(self, work: Callable[[Run], T]) -> T:
        """`work` may be run again, if the server asks for that."""
        return await self._threaded(work, writing=True)

    async def close(self) -> None:
        await trio.to_thread.run_sync(self._driver.close)

    async def _threaded(self, work: Callable[[Run], T], *, writing: bool) -> T:
        """The driver would wait for ever on a server that falls silent. A write that is given up keeps its turn."""
        limiter = self._writing if writing else self._reading
        with trio.move_on_after(2 * self._seconds + RETRY_SECONDS):  # to connect, and for the transaction
            return await trio.to_thread.run_sync(self._transact, work, writing, limiter=limiter, abandon_on_cancel=True)
        raise IndexUnavailable(f"the index at {self._url} does not answer. Check `timeout_seconds` in {self._table}.")

    def _transact(self, work: Callable[[Run], T], writing: bool) -> T:
        @neo4j.unit_of_work(timeout=self._seconds)
        def unit(transaction: neo4j.ManagedTransaction) -> T:
            return work(lambda statement, **values: transaction.run(statement, values).values())

        try:
            bookmarks = self._driver.execute_query_bookmark_manager  # in a cluster, a read then follows our writes
            with self._driver.session(database=self._database, bookmark_manager=bookmarks) as session:
                for statement in () if self._prepared else _SCHEMA:
                    session.run(statement).consume()
                self._prepared = True
                return (session.execute_write if writing else session.execute_read)(unit)
        except AuthError:
            raise IndexUnavailable(
                f"{self._url} refused the login. Check `user` and `password` in {self._table}."
            ) from None
        except (Neo4jError, DriverError, OSError, ValueError) as error:
            reason = str(getattr(error, "message", None) or error).partition("\n")[0]
            remedy = f"Check that the server runs, and `url` and `database` in {self._table}."
            raise IndexUnavailable(f"the index at {self._url} failed: {reason}. {remedy}") from error
