"""`serve = true`: a nats-server of our own, on loopback."""

import itertools
import json
import logging
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import trio

from hubbub.kernel.bus.settings import BusSettings
from hubbub.kernel.delays import backoff
from hubbub.kernel.supervisor import STEADY_SECONDS
from hubbub.schemas import HubbubError

HOST = "127.0.0.1"
MAX_PAYLOAD = 8 * 2**20  # JSON may spell one byte of a 1 MiB text with six
# Out of Ctrl-C's reach, since the bot needs the server while it stops. Each system ignores the other's option.
_APART: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}

log = logging.getLogger("hubbub.bus")


@asynccontextmanager
async def serve(settings: BusSettings, home: Path) -> AsyncIterator[BusSettings]:
    """Gives the settings by which to join it."""
    if not (program := shutil.which("nats-server")):
        raise HubbubError("bus.serve: there is no `nats-server` on PATH. Install it, or leave [bus] out.")
    with ExitStack() as stack:
        try:
            await trio.Path(home).mkdir(0o700, parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(home / "lock", timeout=0))
            server = _Server(program, home)
            await server.stop_orphan(settings.wait_seconds)
            server.configure(settings.port)
        except filelock.Timeout:
            raise HubbubError(f"another Hubbub is running on {home.parent}. Stop it, or change `data_dir`.") from None
        except (OSError, ValueError, KeyError) as error:
            raise HubbubError(f"bus.serve: cannot use {home}: {error!r}. Repair it, or remove server.conf.") from None
        async with trio.open_nursery() as nursery:
            nursery.start_soon(server.supervise)
            if not await server.becomes(True, settings.wait_seconds):
                raise HubbubError(f"bus.serve: nats-server does not answer. See {home / 'server.log'}.")
            url, token = f"nats://{HOST}:{server.config['port']}", server.config["authorization"]["token"]
            log.info("serving NATS", extra={"url": url, "config": home / "server.conf"})
            yield BusSettings(url=(url,), token=token, prefix=settings.prefix, wait_seconds=settings.wait_seconds)
            nursery.cancel_scope.cancel()


class _Server:
    def __init__(self, program: str, home: Path) -> None:
        self._home, self._file, self._was_up = home, home / "server.conf", False
        self._command = [program, "-c", str(self._file), "-sd", str(home), "-P", str(home / "server.pid")]
        self.config: dict[str, Any] = json.loads(self._file.read_bytes()) if self._file.exists() else {}

    async def stop_orphan(self, patience: float) -> None:
        """A killed Hubbub leaves its server behind. Its random name shows that the pid is still that server's."""
        if self.config and await self._answers():
            os.kill(pid := int((self._home / "server.pid").read_text()), signal.SIGTERM)
            if not await self.becomes(False, patience):
                raise HubbubError(f"bus.serve: the nats-server of an earlier run does not stop. End process {pid}.")

    def configure(self, port: int | None) -> None:
        with socket.create_server((HOST, 0)) as probe:
            made = {"port": probe.getsockname()[1], "server_name": f"hubbub-{secrets.token_hex(8)}"}
        # Left alone, the storage limit follows the free space, and a stream that no longer fits is not loaded.
        fixed = {"host": HOST, "max_payload": MAX_PAYLOAD, "jetstream": {"max_file_store": 2**40}}
        self.config = made | {"authorization": {"token": secrets.token_hex(32)}} | self.config | fixed
        self.config["port"] = port or self.config["port"]
        with tempfile.NamedTemporaryFile("w", dir=self._home, delete=False) as file:  # mode 600
            print(json.dumps(self.config, indent=2), file=file, flush=True)
            os.fsync(file.fileno())
        os.replace(file.name, self._file)

    async def supervise(self) -> None:
        path, failures = self._home / "server.log", 0
        while True:
            began = trio.current_time()
            try:
                with path.open("wb") as output:
                    await trio.run_process(self._command, check=False, stdout=output, stderr=output, **_APART)
                last = path.read_text(errors="replace").strip().rpartition("\n")[2]
            except OSError as error:
                last = str(error)
            if not self._was_up:
                raise HubbubError(
                    f"bus.serve: nats-server did not start: {last}\nIf its port is taken, set `bus.port`."
                )
            failures = 1 if trio.current_time() - began > STEADY_SECONDS else failures + 1
            log.error("nats-server ended; restarting it", extra={"last_line": last})
            await trio.sleep(backoff(failures, first=0.2))

    async def becomes(self, up: bool, patience: float) -> bool:
        with trio.move_on_after(patience):
            for failures in itertools.count(1):
                if await self._answers() == up:
                    self._was_up = up
                    return True
                await trio.sleep(backoff(failures, first=0.01, most=0.1))
        return False

    async def _answers(self) -> bool:
        with trio.move_on_after(2), suppress(OSError, trio.BrokenResourceError):
            async with await trio.open_tcp_stream(HOST, self.config["port"]) as stream:
                return self.config["server_name"].encode() in await stream.receive_some()
        return False
