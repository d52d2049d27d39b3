"""One command from its start to its end, under its caps. This blocks, so it runs in a thread."""

import json
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import trio

from hubbub.kernel import encoding_of
from hubbub.plugins.tools.shell.settings import Config
from hubbub.schemas import JailResult

_LOOK_SECONDS = 0.02
_DEATH_SECONDS = 10


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    """If it is `jailed`, those of bubblewrap."""
    jailed: bool
    env: Mapping[str, str]
    folder: Path
    stdin: bytes = b""


@dataclass
class Output:
    """The start and the end of a stream."""

    room: int
    total: int = 0
    kept: bytearray = field(default_factory=bytearray)

    def add(self, data: bytes) -> None:
        self.total += len(data)
        self.kept += data
        if (excess := len(self.kept) - self.room) > 0:
            del self.kept[self.room // 2 : self.room // 2 + excess]

    def text(self) -> str:
        data, lost = bytes(self.kept), self.total - len(self.kept)
        head, tail = (data[: self.room // 2], data[self.room // 2 :]) if lost else (data, b"")
        encoding = encoding_of(head) or "utf-8"
        gap = f"\n[… {lost:,} bytes left out …]\n" if lost else ""
        return (head.decode(encoding, "replace") + gap + tail.decode(encoding, "replace")).replace("\0", "\ufffd")


def watch(launch: Launch, config: Config, overfull: Callable[[], str]) -> JailResult:
    """When it returns or is cancelled, nothing that a jailed command started is alive."""
    output, stopped, deadline = Output(config.shown_output_bytes), "", time.monotonic() + config.timeout_seconds
    with _started(launch) as (process, init):
        assert process.stdout
        os.set_blocking(pipe := process.stdout.fileno(), False)
        streams, next_look, next_weighing = select.poll(), 0.0, time.monotonic() + 0.25
        streams.register(pipe, select.POLLIN)
        while not stopped and process.poll() is None:
            trio.from_thread.check_cancelled()
            if streams.poll(_LOOK_SECONDS * 1000):
                output.add(data := os.read(pipe, 2**16))
                if not data:
                    streams.unregister(pipe)
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(_LOOK_SECONDS)
            if (now := time.monotonic()) > deadline:
                stopped = f"it ran for more than {config.timeout_seconds:g} s"
            elif output.total > config.max_output_bytes:
                stopped = f"it printed more than {config.max_output_bytes:,} bytes"
            elif now > next_weighing:
                stopped, next_weighing = overfull(), time.monotonic() + 0.25
            elif init and now > next_look:
                stopped, next_look = _excess(init, config), now + _LOOK_SECONDS
        with suppress(BlockingIOError):
            output.add(os.read(pipe, 2**20))  # the most that a pipe holds
    code = process.returncode
    return JailResult(output=output.text(), exit_code=code if code >= 0 else 128 - code, stopped=stopped)


@contextmanager
def _started(launch: Launch) -> Iterator[tuple["subprocess.Popen[bytes]", int | None]]:
    """The process, and the id of its jail's first process, whose death the kernel extends to all the others."""
    with ExitStack() as stack:
        stdin = stack.enter_context(tempfile.TemporaryFile())
        stdin.write(launch.stdin)
        stdin.seek(0)
        reading, writing = os.pipe()
        info = stack.enter_context(open(reading, "rb"))
        program, *rest = launch.argv
        try:
            process = subprocess.Popen(
                [program, "--info-fd", str(writing), *rest] if launch.jailed else launch.argv,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=launch.env,
                cwd=launch.folder,
                pass_fds=[writing] if launch.jailed else [],
                start_new_session=True,
            )
        finally:
            os.close(writing)
        stack.enter_context(process)
        stack.callback(_kill_group, process.pid)
        init = None
        with suppress(ValueError, ProcessLookupError):  # bubblewrap failed, or is done already
            init = json.loads(info.read())["child-pid"]
            stack.callback(_kill_and_wait, os.pidfd_open(init))
        yield process, init


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _kill_and_wait(handle: int) -> None:
    with suppress(ProcessLookupError):
        signal.pidfd_send_signal(handle, signal.SIGKILL)
    death = select.poll()
    death.register(handle, select.POLLIN)
    death.poll(_DEATH_SECONDS * 1000)
    os.close(handle)


def _excess(init: int, config: Config) -> str:
    """Resource limits bind each process alone, and that on processes does not bind root. So we count as well."""
    proc, tasks, memory = Path(f"/proc/{init}/root/proc"), 0, 0
    with suppress(OSError):
        if proc.stat().st_dev == os.stat("/proc").st_dev:
            return ""  # it still sees the host's
        for pid in filter(str.isdigit, os.listdir(proc)):
            with suppress(OSError):
                for line in (proc / pid / "status").read_bytes().split(b"\n"):
                    key, _, value = line.partition(b":")
                    tasks += int(value) if key == b"Threads" else 0
                    memory += int(value.split()[0]) * 1024 if key in (b"RssAnon", b"RssShmem", b"VmSwap") else 0
            if tasks > config.max_processes:
                return f"it had more than {config.max_processes} processes and threads"
    return f"it used more than {config.max_memory_bytes:,} bytes of memory" if memory > config.max_memory_bytes else ""
