"""The NATS server's config: Hubbub's own account, and those of its guests."""

import itertools
import json
import os
import secrets
import signal
import socket
import tempfile
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import filelock
import trio

from hubbub.kernel.bus.settings import BusSettings
from hubbub.kernel.delays import backoff
from hubbub.schemas import BusUnavailable, Finding, HubbubError

HOST = "127.0.0.1"
MAX_PAYLOAD = 8 * 2**20  # JSON may spell one byte of a 1 MiB text with six


@dataclass(frozen=True)
class Broker:
    """The server of a `[bus]` table. The config of one that is not served is only a record of what to tell it."""

    ACCOUNT: ClassVar[str] = "HUBBUB"
    settings: BusSettings
    home: Path
    folder: Path = Path()
    """Where the settings' paths start."""

    async def probe(self) -> Sequence[Finding]:
        from hubbub.kernel.bus.connect import open_bus
        from hubbub.kernel.bus.server import program

        if self.settings.serve:
            return [Finding(ok=True, text=f"{program()} is there to serve it")]
        async with open_bus(self.settings.model_copy(update={"wait_seconds": 3}), self.folder, self.home) as bus:
            try:
                return [Finding(ok=True, text=f"NATS answers, with {len(await bus.streams())} streams of ours")]
            except BusUnavailable as error:
                return [Finding(ok=False, text=f"JetStream does not answer: {error}. Start nats-server with -js")]

    @asynccontextmanager
    async def accounts(self) -> AsyncIterator[dict[str, Any]]:
        """The config's `accounts`, to change in place. A served server that is running is then restarted.

        A reload would not do: NATS 2.9 leaves a new account's imports dead.
        """
        with self._editing() as config:
            before = json.dumps(config["accounts"])
            yield config["accounts"]
        if self.settings.serve and json.dumps(config["accounts"]) != before and (old := await server_id(config)):
            os.kill(int((self.home / "server.pid").read_text()), signal.SIGTERM)
            with trio.move_on_after(self.settings.wait_seconds):
                for failures in itertools.count(1):
                    if (new := await server_id(config)) != old and (new or not self._supervised()):
                        return
                    await trio.sleep(backoff(failures, first=0.01, most=0.1))
            raise HubbubError(f"the change is saved, but nats-server did not restart. See {self.home / 'server.log'}.")

    def _supervised(self) -> bool:
        with suppress(filelock.Timeout), filelock.FileLock(self.home / "lock", timeout=0):
            return False
        return True

    def urls(self) -> tuple[str, ...]:
        """The served server's port is chosen now, if it has none yet."""
        if self.settings.url:
            return self.settings.url
        with self._editing() as config:
            return (f"nats://{HOST}:{self.settings.port or config['port']}",)

    @property
    def _file(self) -> Path:
        return self.home / ("server.conf" if self.settings.serve else "accounts.json")

    @contextmanager
    def _editing(self) -> Iterator[dict[str, Any]]:
        try:
            self.home.mkdir(0o700, parents=True, exist_ok=True)
            with filelock.FileLock(self.home / "config.lock", timeout=10):
                config: dict[str, Any] = {"accounts": {}}
                config |= json.loads(self._file.read_bytes()) if self._file.exists() else {}
                config = _served(config) if self.settings.serve else config
                yield config
                with tempfile.NamedTemporaryFile("wb", dir=self.home, delete=False) as file:  # mode 600
                    file.write(json.dumps(config, indent=2, ensure_ascii=False).encode())  # NATS reads no \u
                    file.flush()
                    os.fsync(file.fileno())
                os.replace(file.name, self._file)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise HubbubError(f"bus: cannot use {self._file}: {error!r}. Repair it, or remove it.") from None


def _served(config: dict[str, Any]) -> dict[str, Any]:
    with socket.create_server((HOST, 0)) as probe:
        made = {"port": probe.getsockname()[1], "server_name": f"hubbub-{secrets.token_hex(8)}"}
    ours = {"jetstream": True, "users": [{"user": "hubbub", "password": secrets.token_hex(32)}]}
    config["accounts"].setdefault(Broker.ACCOUNT, ours)
    config.pop("authorization", None)  # it cannot stand beside accounts
    # Left alone, the storage limit follows the free space, and a stream that no longer fits is not loaded.
    return made | config | {"host": HOST, "max_payload": MAX_PAYLOAD, "jetstream": {"max_file_store": 2**40}}


async def server_id(config: dict[str, Any]) -> str:
    """New at each start, and empty if it does not answer. Its random name shows that it is still ours."""
    with trio.move_on_after(2), suppress(OSError, trio.BrokenResourceError, ValueError, KeyError):
        async with await trio.open_tcp_stream(HOST, config["port"]) as stream:
            greeting = json.loads((await stream.receive_some()).removeprefix(b"INFO"))
            return str(greeting["server_id"]) if greeting["server_name"] == config["server_name"] else ""
    return ""
