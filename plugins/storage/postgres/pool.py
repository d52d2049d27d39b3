"""Connections, used in threads. One that breaks is dropped, and the work is tried again on a new one.

Not psycopg_pool: its waits block a thread, and it reports a wrong password as a time-out.
"""

import itertools
import logging
from collections.abc import Callable
from typing import Any, TypeVar

import psycopg
import trio
from psycopg.conninfo import conninfo_to_dict

from hubbub.kernel import backoff
from hubbub.plugins.storage.postgres.settings import Config
from hubbub.schemas import InputError, StoreError

T = TypeVar("T")
Connection = psycopg.Connection[tuple[Any, ...]]

# A server that vanishes without a word is given up after about 15 s. The URL may say otherwise.
_DEFAULTS = {
    "application_name": "hubbub",
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 3,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
}
_HOPELESS = ("password authentication failed", "no password supplied", "does not exist", "pg_hba.conf")
_READ_ONLY = "25006"  # after a failover, the old connection may lead to a standby

log = logging.getLogger("hubbub.store")


class Lost(Exception):
    """The connection failed. If the work was `sent`, it may have been done."""

    def __init__(self, error: psycopg.Error, *, sent: bool) -> None:
        super().__init__(_first_line(error))
        self.sent = sent


class Pool:
    def __init__(self, config: Config, size: int) -> None:
        self.config, self._idle, self._turns = config, list[Connection](), trio.CapacityLimiter(size)
        self._closed = self._down = self._ever_up = False
        try:
            given = conninfo_to_dict(config.url.get_secret_value())
        except psycopg.Error:  # its text would quote the password
            raise InputError("the `url` of PostgreSQL cannot be read. Percent-encode a password's signs.") from None
        self._options: dict[str, Any] = {**_DEFAULTS, **given, "client_encoding": "utf8"}

    async def run(self, work: Callable[[Connection], T]) -> T:
        """For work that may be done twice. It waits out a restart of the server. Raises `StoreError`."""
        deadline = trio.current_time() + self.config.wait_seconds
        for failures in itertools.count(1):
            try:
                return await self.once(work)
            except Lost as lost:
                hopeless = not self._ever_up and any(words in str(lost) for words in _HOPELESS)
                if hopeless or trio.current_time() > deadline:
                    raise self.unreachable(lost) from None
            await trio.sleep(backoff(failures, first=0.05, most=0.5))
        raise AssertionError

    async def once(self, work: Callable[[Connection], T]) -> T:
        """Raises `Lost`, or `StoreError` if the server refused the work."""
        try:
            result = await trio.to_thread.run_sync(self._using, work, limiter=self._turns, abandon_on_cancel=True)
        except Lost as lost:
            if not self._down:
                log.warning("waiting for %s", self.config.place, extra={"error": lost})
            self._down = True
            raise
        self._down, self._ever_up = False, True
        return result

    def unreachable(self, lost: Lost) -> StoreError:
        return StoreError(f"cannot reach {self.config.place}: {lost}. Check that it runs, and the store's `url`.")

    def close(self) -> None:
        self._closed = True
        self._drop_idle()

    def _using(self, work: Callable[[Connection], T]) -> T:
        db = self._take()
        try:
            return work(db)
        except psycopg.Error as error:
            if db.closed or error.sqlstate == _READ_ONLY:
                db.close()
                self._drop_idle()  # they led to the same server
                raise Lost(error, sent=True) from None
            raise StoreError(f"{self.config.place} failed: {_first_line(error)}") from error
        finally:
            if self._closed or db.info.transaction_status != psycopg.pq.TransactionStatus.IDLE:
                db.close()
            else:
                self._idle.append(db)

    def _take(self) -> Connection:
        try:
            return self._idle.pop()
        except IndexError:
            pass
        try:
            return psycopg.connect(autocommit=True, **self._options)
        except psycopg.Error as error:
            raise Lost(error, sent=False) from None

    def _drop_idle(self) -> None:
        idle, self._idle = self._idle, []
        for db in idle:
            db.close()


def _first_line(error: psycopg.Error) -> str:
    """The lines after it may quote people's content."""
    return " ".join(str(error).partition("\n")[0].removeprefix("connection failed: ").split())
