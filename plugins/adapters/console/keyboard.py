"""Lines from a pipe, or from a prompt with editing and history."""

import codecs
import os
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import TextIO, cast

import trio

from hubbub.schemas import InputError, well_formed

MAX_LINE = 8 * 2**20  # only a bound on memory: the inbox has the limit that people meet


class Pipe:
    def __init__(self) -> None:
        self._decoder: codecs.IncrementalDecoder | None = None
        self._lines: deque[str] = deque()
        self._rest = ""
        self._ended = False

    async def read(self) -> str | None:
        """The next line that is not blank, or None at the end."""
        while not self._lines and not self._ended:
            # Not through `sys.stdin`, whose lock an abandoned thread would still hold at exit.
            data = await trio.to_thread.run_sync(os.read, sys.stdin.fileno(), 2**16, abandon_on_cancel=True)
            self._ended = not data
            *lines, self._rest = (self._rest + self._decode(data) + "\n" * self._ended).split("\n")
            self._lines += filter(None, map(str.strip, lines))
            if len(self._rest) > MAX_LINE:
                raise InputError(f"standard input has a line of more than {MAX_LINE:,} characters")
        return self._lines.popleft() if self._lines else None

    def _decode(self, data: bytes) -> str:
        if not self._decoder:
            wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            self._decoder = codecs.getincrementaldecoder("utf-16" if wide else "utf-8-sig")()
        try:
            return self._decoder.decode(data, final=not data)
        except UnicodeDecodeError:
            raise InputError("standard input is not UTF-8 text. Convert it, as with `iconv -t utf-8`.") from None


class Prompt:
    def __init__(self, history: Path) -> None:
        from prompt_toolkit import PromptSession
        from prompt_toolkit.history import FileHistory

        history.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._session = PromptSession[str]([("bold", "> ")], history=FileHistory(history))
        self._leaving = False

    async def read(self) -> str | None:
        """None on Ctrl-D, and on Ctrl-C at an empty prompt."""
        self._leaving = False
        with _printing_above():
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._leave_when_cancelled)
                line = await trio.to_thread.run_sync(self._ask)
                nursery.cancel_scope.cancel()
        return line

    def _ask(self) -> str | None:
        while True:
            try:
                if line := self._session.prompt(handle_sigint=False, pre_run=self._leave_if_told).strip():
                    return well_formed(line)
            except EOFError:
                return None
            except KeyboardInterrupt:
                if not self._session.default_buffer.text:
                    return None

    async def _leave_when_cancelled(self) -> None:
        """The prompt runs on asyncio in its thread, and must end by itself to restore the terminal."""
        try:
            await trio.sleep_forever()
        finally:
            self._leaving = True
            if loop := self._session.app.loop:
                with suppress(RuntimeError):  # it has just closed
                    loop.call_soon_threadsafe(self._leave_if_told)

    def _leave_if_told(self) -> None:
        app = self._session.app
        if self._leaving and app.future and not app.is_done:
            app.exit(exception=EOFError)


@contextmanager
def _printing_above() -> Iterator[None]:
    """Late replies and log lines go above the prompt, and leave what is being typed whole."""
    from prompt_toolkit.patch_stdout import StdoutProxy

    with StdoutProxy(raw=True, sleep_between_writes=0.02) as proxy:
        above = cast(TextIO, proxy)
        with redirect_stdout(above), redirect_stderr(above if sys.stderr.isatty() else sys.stderr):
            yield


@contextmanager
def without_echo() -> Iterator[None]:
    """Keys that are typed ahead wait for the next prompt. Echoed, they would tear the reply as it is redrawn."""
    if sys.platform == "win32":  # which echoes only while a program reads
        yield
        return
    import termios

    usual = termios.tcgetattr(sys.stdin)
    flags = usual[3] & ~(termios.ECHO | termios.ECHONL)
    termios.tcsetattr(sys.stdin, termios.TCSANOW, [*usual[:3], flags, *usual[4:]])
    try:
        yield
    finally:
        with suppress(termios.error):  # the terminal may be gone
            termios.tcsetattr(sys.stdin, termios.TCSANOW, usual)
