"""A server as a child process, on POSIX.

The SDK's own stdio transport reads lines of any length, tells nobody when the server exits, and leaves it
running if the bot is killed. This one carries the same messages.
"""

import os
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from subprocess import DEVNULL, PIPE
from typing import Any

import anyio
import trio
from mcp import StdioServerParameters, types
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage

from hubbub.schemas import HubbubError

MAX_MESSAGE_BYTES = 32 * 2**20
MAX_LOG_BYTES = 2**16
EXIT_SECONDS = 1.5  # after its input closes, and again after SIGTERM

# Its input is a pipe that only the bot holds, so it wakes however the bot ends.
_WARDEN = ("/bin/sh", "-c", 'read _; kill -s KILL -- "-$0"')


@asynccontextmanager
async def spawn(program: StdioServerParameters, said: Callable[[str], None]) -> AsyncIterator[tuple[Any, Any]]:
    """The streams for a session. `said` gets each line that is no message. Raises once the server has exited."""
    arrived, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, leaving = anyio.create_memory_object_stream[SessionMessage]()
    drained = trio.Event()

    async def write() -> None:
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError):  # the reader will tell why
            async for item in leaving:
                await stdin.send_all(f"{item.message.model_dump_json(by_alias=True, exclude_unset=True)}\n".encode())

    async def deliver(line: str | None) -> None:
        if line is None:
            raise HubbubError(f"it sent a message of more than {MAX_MESSAGE_BYTES // 2**20} MiB")
        try:
            message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
        except ValueError:
            await note(line if len(line) <= MAX_LOG_BYTES else None)
        else:
            with suppress(anyio.BrokenResourceError):  # the session is over
                await arrived.send(SessionMessage(message))

    async def note(line: str | None) -> None:
        said("(a line that is too long)" if line is None else line)

    async def read() -> None:
        await _each_line(stdout, MAX_MESSAGE_BYTES, deliver)
        with trio.move_on_after(EXIT_SECONDS):
            await process.wait()
            await drained.wait()
        status = process.returncode
        raise HubbubError("it closed its output" if status is None else f"it exited with status {status}")

    async def log() -> None:
        await _each_line(stderr, MAX_LOG_BYTES, note)
        drained.set()

    async with _running(program) as process, arrived, incoming, outgoing, leaving, trio.open_nursery() as nursery:
        assert process.stdin and process.stdout and process.stderr  # noqa: PT018
        stdin, stdout, stderr = process.stdin, process.stdout, process.stderr
        for job in (write, read, log):
            nursery.start_soon(job)
        yield incoming, outgoing
        nursery.cancel_scope.cancel()


@asynccontextmanager
async def _running(program: StdioServerParameters) -> AsyncIterator[trio.Process]:
    """In a process group of its own, which is killed whole: `npx` and `uvx` leave the work to a grandchild."""
    with trio.CancelScope(shield=True):
        process = await trio.lowlevel.open_process(
            [program.command, *program.args],
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env=get_default_environment() | (program.env or {}),
            cwd=program.cwd,
            start_new_session=True,
        )
    warden = None
    try:
        with trio.CancelScope(shield=True):
            warden = await trio.lowlevel.open_process(
                [*_WARDEN, str(process.pid)], stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, env={}, start_new_session=True
            )
        yield process
    finally:
        with trio.CancelScope(shield=True):
            await _stop(process)
            if warden and warden.stdin:
                warden.kill()
                await warden.wait()
                await warden.stdin.aclose()


async def _stop(process: trio.Process) -> None:
    """In the protocol's order: close its input, ask it to end, and end it."""
    if process.stdin:
        await process.stdin.aclose()
    for blow in (signal.SIGTERM, signal.SIGKILL):
        with trio.move_on_after(EXIT_SECONDS):
            await process.wait()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, blow)
    with trio.move_on_after(EXIT_SECONDS):
        await process.wait()
    for pipe in filter(None, (process.stdout, process.stderr)):
        await pipe.aclose()


async def _each_line(stream: trio.abc.ReceiveStream, limit: int, take: Callable[[str | None], Awaitable[None]]) -> None:
    """None stands for a line past the limit."""
    line, too_long = bytearray(), False
    async for chunk in stream:
        for piece in bytes(chunk).splitlines(keepends=True):
            if not too_long:
                line += piece
                if too_long := len(line) > limit:
                    line.clear()
                    await take(None)
            if piece.endswith((b"\n", b"\r")):
                if text := line.decode(errors="replace").strip("\ufeff \r\n"):
                    await take(text)
                line, too_long = bytearray(), False
    if line:
        await take(line.decode(errors="replace"))
