"""The child process that holds the model. It ends when its standard input does.

mistralrs keeps the GIL for as long as it loads a model, so in a thread it would freeze trio and Ctrl-C with it.
"""

import os
import signal
import sys
import threading
from queue import SimpleQueue

import msgspec

from hubbub.plugins.models.local.engine import Engine
from hubbub.plugins.models.local.files import locate
from hubbub.plugins.models.local.protocol import Done, Failed, Job, Ready, Report, Setup, Text
from hubbub.schemas import HubbubError, InputError, ModelResponse, RequestTooLong, encode


class _Worker:
    def __init__(self) -> None:
        self._pipe = os.fdopen(os.dup(1), "wb")
        self._jobs: SimpleQueue[Job] = SimpleQueue()
        self._latest = 0

    def run(self) -> None:
        _silence(1)
        setup = msgspec.json.decode(sys.stdin.buffer.readline(), type=Setup)
        threading.Thread(target=self._listen, daemon=True).start()
        job = Job(0)
        try:
            folder = locate(setup)
            _silence(2)  # the download's progress bar is over; the engine's own are not wanted
            engine = Engine(setup, folder)
        except HubbubError as error:
            self._fail(job, error)
            os._exit(1)
        self._report(Ready(engine.context_tokens))
        while True:
            job = self._jobs.get()
            try:
                self._answer(engine, job)
            except HubbubError as error:
                self._fail(job, error)

    def _answer(self, engine: Engine, job: Job) -> None:
        if job.request and job.number == self._latest:
            for piece in engine.generate(job.request):
                if job.number != self._latest:
                    return  # dropping the stream is what stops the engine
                self._report(Done(job.number, piece) if isinstance(piece, ModelResponse) else Text(job.number, piece))

    def _listen(self) -> None:
        try:
            for line in sys.stdin.buffer:
                job = msgspec.json.decode(line, type=Job)
                self._latest = job.number
                self._jobs.put(job)
        finally:
            os._exit(0)

    def _fail(self, job: Job, error: HubbubError) -> None:
        if isinstance(error, RequestTooLong):
            self._report(Failed(job.number, "too_long", str(error)))
        else:
            self._report(Failed(job.number, "input" if isinstance(error, InputError) else "other", str(error)))

    def _report(self, report: Report) -> None:
        self._pipe.write(encode(report) + b"\n")
        self._pipe.flush()


def _silence(descriptor: int) -> None:
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows sends Ctrl-C to every process on the console
    _Worker().run()
