"""A fake platform that is played over lines of JSON, and the adapter that runs against it."""

import base64
import json
import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import trio

from hubbub.contrib.testing.adapter_rig import PATIENCE_SECONDS, Platform

_HUBBUB = sys.executable, "-c", "from hubbub.kernel.cli import main; main()"


@asynccontextmanager
async def _running(command: str, env: Mapping[str, str], **pipes: Any) -> AsyncIterator[trio.Process]:
    """A shell command. Leaving kills it with its children, and gives it no time to tidy up."""
    process = await trio.lowlevel.open_process(
        command, shell=True, env={**os.environ, **env}, start_new_session=True, **pipes
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        with trio.CancelScope(shield=True):
            await process.wait()


class Programs(Platform):
    """Made by `open_programs`."""

    name = "outside"
    toml = '[bus]\nserve = true\n[plugins.outside]\nuse = "remote"'

    def __init__(self, process: trio.Process, adapter: str) -> None:
        self._process, self._command = process, adapter
        self._unread, self._turn, self._started = bytearray(), trio.StrictFIFOLock(), False
        self._env: dict[str, str] = {}

    async def greet(self) -> None:
        greeting = await self._line("its greeting")
        assert isinstance(greeting.get("chat_id"), str), f"the platform's greeting has no `chat_id`: {greeting}"
        self.chat_id, self._env = greeting["chat_id"], greeting.get("env", {})
        for trait in ("private", "redelivers", "redelivers_after_restart"):
            setattr(self, trait, greeting.get(trait, getattr(self, trait)))

    @asynccontextmanager
    async def adapter(self, config: Path) -> AsyncIterator[None]:
        """With the credentials that `hubbub adapter credentials` prints. One that is running is left to run."""
        if self._started:
            yield
            return
        if "NATS_URL" not in self._env:
            plain = config.with_name("plain.toml")  # the rig's own lists a plugin that only its process has
            await trio.Path(plain).write_text(f'{self.toml}\n[agents.bot]\nplugins = ["{self.name}"]')
            command = [*_HUBBUB, "adapter", "credentials", self.name, "-c", str(plain)]
            printed = (await trio.run_process(command, capture_stdout=True)).stdout.decode()
            self._env |= dict(line.split("=", 1) for line in printed.splitlines())
        try:
            async with (
                _running(self._command, self._env, stdin=subprocess.DEVNULL) as process,
                trio.open_nursery() as nursery,
            ):
                nursery.start_soon(_outlives, process)
                self._started = True
                yield
                nursery.cancel_scope.cancel()
        except ExceptionGroup as group:  # a plainer report
            raise group.exceptions[0] from None
        finally:
            self._started = False

    async def say(self, text: str, *, mention: bool = False) -> None:
        await self._do("say", text=text, mention=mention)

    async def shown(self) -> Sequence[str]:
        return [*await self._do("shown")]

    async def pinged(self) -> bool:
        return bool(await self._do("pinged"))

    async def drop(self) -> None:
        await self._do("drop")

    async def post_file(self, name: str, data: bytes) -> bool:
        return bool(await self._do("post_file", name=name, data=base64.b64encode(data).decode()))

    async def files(self) -> Sequence[bytes]:
        return [base64.b64decode(data) for data in await self._do("files")]

    async def press(self, label: str) -> None:
        await self._do("press", label=label)

    async def _do(self, action: str, **fields: object) -> Any:
        assert self._process.stdin
        async with self._turn:
            with suppress(trio.BrokenResourceError):  # the missing answer says more
                await self._process.stdin.send_all(json.dumps({"do": action, **fields}).encode() + b"\n")
            answer = await self._line(f"its answer to `{action}`")
        assert "error" not in answer, f"the platform could not do `{action}`: {answer['error']}"
        return answer.get("result")

    async def _line(self, what: str) -> dict[str, Any]:
        assert self._process.stdout
        with trio.move_on_after(PATIENCE_SECONDS):
            while b"\n" not in self._unread:
                data = await self._process.stdout.receive_some()
                assert data, f"the platform ended before {what}"
                self._unread += data
        line, end, self._unread = self._unread.partition(b"\n")
        assert end, f"the platform did not print {what} within {PATIENCE_SECONDS} s. Does it flush its output?"
        with suppress(ValueError):
            if isinstance(value := json.loads(line), dict):
                return value
        raise AssertionError(f"{what} is no JSON object: {bytes(line[:200])!r}. The platform must log to stderr.")


async def _outlives(process: trio.Process) -> None:
    raise AssertionError(f"the adapter ended by itself, with the exit code {await process.wait()}")


@asynccontextmanager
async def open_programs(platform: str, adapter: str) -> AsyncIterator[Programs]:
    """Each is a shell command. The adapter runs while a rig does."""
    async with _running(platform, {}, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        await (programs := Programs(process, adapter)).greet()
        yield programs
