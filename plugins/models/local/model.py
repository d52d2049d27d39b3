"""The `Model` service, which hands each call to the worker."""

from collections.abc import Callable
from itertools import count

import msgspec
import trio

from hubbub.plugins.models.common import to_bytes
from hubbub.plugins.models.local.protocol import Done, Failed, Job, Ready, Report, Setup, Text
from hubbub.schemas import (
    InputError,
    ModelError,
    ModelProfile,
    ModelRequest,
    ModelResponse,
    ModelUnavailable,
    RequestTooLong,
)

_ERRORS = {"input": InputError, "too_long": RequestTooLong, "other": ModelError}
_REPORTS = msgspec.json.Decoder(Report)


class LocalModel:
    """Answers one call at a time, in order: a single call already keeps every core busy."""

    def __init__(self, setup: Setup, profile: ModelProfile) -> None:
        self._setup, self.profile = setup, profile
        self._numbers, self._lock = count(1), trio.Lock()
        self._job = Job(0)
        self._job_changed = trio.Event()
        self._ended, self._refusal = False, ""
        self.wanted = trio.Event()
        """Set by the first call."""
        self._reports: trio.MemorySendChannel[Report] | None = None

    async def complete(self, request: ModelRequest, on_text: Callable[[str], None] | None = None) -> ModelResponse:
        """A CPU is long silent while it reads a prompt or serves another call. `timeout_seconds` bounds that."""
        self.wanted.set()
        async with self._lock:
            if self._ended:
                raise self._stopped("is not running")
            # `max_tokens` bounds what one job can queue.
            self._reports, reports = trio.open_memory_channel[Report](float("inf"))
            self._assign(request)
            try:
                while True:
                    with trio.fail_after(self._setup.timeout_seconds):
                        report = await reports.receive()
                    if isinstance(report, Done):
                        return report.response
                    if isinstance(report, Failed):
                        raise _ERRORS[report.kind](report.reason)
                    if isinstance(report, Text) and on_text:
                        on_text(report.text)
            except trio.TooSlowError:
                raise ModelError(
                    f"{self._setup.model} wrote nothing for {self._setup.timeout_seconds:g} s. "
                    f"Raise `timeout_seconds` in {self._setup.table}, or use a smaller model."
                ) from None
            except trio.EndOfChannel:
                raise self._stopped("stopped in the middle of an answer") from None
            finally:
                self._assign(None)

    async def run(self, worker: trio.Process, task_status: trio.TaskStatus[None]) -> None:
        """Counts as started once the model is loaded. If the worker dies it raises, and the kernel starts anew."""
        assert worker.stdin
        assert worker.stdout
        failure = None
        try:
            async with worker.stdin, worker.stdout, trio.open_nursery() as nursery:
                nursery.start_soon(self._write, worker.stdin)
                failure = await self._read(worker.stdout, task_status)
                nursery.cancel_scope.cancel()
        finally:
            self.refuse(failure.reason if failure else "")
        if failure:
            raise _ERRORS[failure.kind](failure.reason)
        raise ModelUnavailable(
            f"The worker that runs {self._setup.model} ended with status {await worker.wait()}. "
            f"If memory ran out, set a smaller `model` or `quantisation` in {self._setup.table}."
        )

    def refuse(self, reason: str) -> None:
        """End the present call and all later ones. With a reason, waiting will not help them."""
        self._ended, self._refusal = True, reason
        if self._reports:
            self._reports.close()

    def _stopped(self, how: str) -> ModelError:
        return ModelError(self._refusal) if self._refusal else ModelUnavailable(f"{self._setup.model} {how}.")

    def _assign(self, request: ModelRequest | None) -> None:
        self._job = Job(next(self._numbers), request)
        self._job_changed.set()

    async def _write(self, pipe: trio.abc.SendStream) -> None:
        """A task of its own, so that a cancelled call never leaves half a line."""
        try:
            await pipe.send_all(to_bytes(self._setup) + b"\n")
            while True:
                await self._job_changed.wait()
                self._job_changed = trio.Event()
                await pipe.send_all(to_bytes(self._job) + b"\n")
        except trio.BrokenResourceError:
            return  # `run` reports the worker's end

    async def _read(self, pipe: trio.abc.ReceiveStream, task_status: trio.TaskStatus[None]) -> Failed | None:
        rest = b""
        async for data in pipe:
            *lines, rest = (rest + data).split(b"\n")
            for report in map(_REPORTS.decode, lines):
                if isinstance(report, Ready):
                    self.profile = msgspec.structs.replace(
                        self.profile,
                        context_tokens=report.context_tokens,
                        answer_tokens=min(self._setup.max_tokens, report.context_tokens - 1),
                    )
                    task_status.started()
                elif isinstance(report, Failed) and not report.job:
                    return report
                elif report.job == self._job.number and self._reports:
                    self._reports.send_nowait(report)
        return None
