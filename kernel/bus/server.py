"""`serve = true`: a nats-server of our own, on loopback."""

import itertools
import logging
import os
import shutil
import signal
import subprocess
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import filelock
import trio

from hubbub.kernel.bus.broker import Broker, server_id
from hubbub.kernel.bus.settings import BusSettings
from hubbub.kernel.delays import backoff
from hubbub.kernel.supervisor import STEADY_SECONDS
from hubbub.schemas import HubbubError

# Out of Ctrl-C's reach, since the bot needs the server while it stops. Each system ignores the other's option.
_APART: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}

log = logging.getLogger("hubbub.bus")


def program() -> str:
    if not (path := shutil.which("nats-server")):
        raise HubbubError("bus.serve: there is no `nats-server` on PATH. Install it, or leave [bus] out.")
    return path


@asynccontextmanager
async def serve(settings: BusSettings, home: Path) -> AsyncIterator[BusSettings]:
    """Gives the settings by which to join it."""
    path = program()
    with ExitStack() as stack:
        try:
            await trio.Path(home).mkdir(0o700, parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(home / "lock", timeout=0))
            broker = Broker(settings, home)
            with broker._editing() as config:
                server = _Server(path, home, config)
            await server.stop_orphan(settings.wait_seconds)
            with broker._editing() as server.config:
                server.config["port"] = settings.port or server.config["port"]
            urls, user = broker.urls(), server.config["accounts"][Broker.ACCOUNT]["users"][0]
        except filelock.Timeout:
            raise HubbubError(f"another Hubbub is running on {home.parent}. Stop it, or change `data_dir`.") from None
        except (OSError, ValueError, KeyError) as error:
            raise HubbubError(f"bus.serve: cannot use {home}: {error!r}. Repair it, or remove server.conf.") from None
        async with trio.open_nursery() as nursery:
            nursery.start_soon(server.supervise)
            if not await server.becomes(True, settings.wait_seconds):
                raise HubbubError(f"bus.serve: nats-server does not answer. See {home / 'server.log'}.")
            log.info("serving NATS", extra={"url": urls[0], "config": home / "server.conf"})
            yield BusSettings(url=urls, prefix=settings.prefix, wait_seconds=settings.wait_seconds, **user)
            nursery.cancel_scope.cancel()


class _Server:
    def __init__(self, program: str, home: Path, config: dict[str, Any]) -> None:
        self._home, self.config, self._was_up = home, config, False
        self._command = [program, "-c", str(home / "server.conf"), "-sd", str(home), "-P", str(home / "server.pid")]

    async def stop_orphan(self, patience: float) -> None:
        """A killed Hubbub leaves its server behind."""
        if await server_id(self.config):
            os.kill(pid := int((self._home / "server.pid").read_text()), signal.SIGTERM)
            if not await self.becomes(False, patience):
                raise HubbubError(f"bus.serve: the nats-server of an earlier run does not stop. End process {pid}.")

    async def supervise(self) -> None:
        path, config, failures = self._home / "server.log", self._home / "server.conf", 0
        while True:
            began = trio.current_time()
            try:
                with path.open("wb") as output:
                    read = config.read_bytes()
                    await trio.run_process(self._command, check=False, stdout=output, stderr=output, **_APART)
                if config.read_bytes() != read:
                    log.info("restarting nats-server, since its config has changed")
                    continue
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
                if bool(await server_id(self.config)) == up:
                    self._was_up = up
                    return True
                await trio.sleep(backoff(failures, first=0.01, most=0.1))
        return False
