"""A socket to the server: lines in, paced lines out, and the answers that belong to them."""

import itertools
from collections.abc import Sequence

import trio

from hubbub.plugins.adapters.common.reconnect import Disconnected
from hubbub.plugins.adapters.irc.config import Config
from hubbub.plugins.adapters.irc.lines import Line, compose, parse

MAX_INCOMING_BYTES = 2**16  # well above a line with all its tags
MAX_ANSWERS = 256


class Connection:
    def __init__(self, stream: trio.abc.Stream, config: Config) -> None:
        self._stream, self._config = stream, config
        self._buffer = bytearray()
        self._writing, self._exchanging = trio.Lock(), trio.Lock()
        self._paid_until = 0.0
        self._tokens = (f"hubbub{number}" for number in itertools.count())
        self._token, self._answered = "", trio.Event()
        self._answers: list[Line] = []
        self._ending = ""

    async def read(self) -> Line:
        """The next line, after the server's pings are answered. It must be called for `exchange` to end."""
        while True:
            match line := parse(await self._next()):
                case Line("PING"):
                    await self.write(compose("PONG", line.last.replace("\r", "").replace("\0", "")))
                case Line("ERROR"):
                    raise await self.close(f"the server closed the connection: {line.last}")
                case Line("PONG") if line.last == self._token:
                    self._token = ""
                    self._answered.set()
                case Line():
                    return line

    def note(self, answer: Line) -> None:
        """Give a line to the exchange in progress, if there is one."""
        if self._token and len(self._answers) < MAX_ANSWERS:
            self._answers.append(answer)

    async def exchange(self, lines: Sequence[bytes]) -> list[Line]:
        """Write within the flood limit, and return the answers.

        IRC confirms nothing, but it works in order: once a ping is answered, all before it is done. Waiting for
        that also keeps our lines from piling up on a server that is stricter than our settings.
        """
        async with self._exchanging:
            if self._token:  # the last one was cancelled, and its answers must not pass for ours
                await self._round([])
            return await self._round(lines)

    @property
    def idle(self) -> bool:
        """No line waits, and a whole burst may go out."""
        return not self._exchanging.locked() and self._paid_until <= trio.current_time()

    async def write(self, line: bytes) -> None:
        """At once. It is not cancelled, since half a line would spoil the next."""
        try:
            async with self._writing:
                with trio.fail_after(self._config.timeout_seconds, shield=True):
                    await self._stream.send_all(line)
        except (trio.BrokenResourceError, trio.ClosedResourceError, trio.TooSlowError):
            raise await self.close("the connection broke") from None

    async def close(self, ending: str) -> Disconnected:
        """Gives the first reason for which it was closed."""
        self._ending = self._ending or ending
        self._answered.set()
        with trio.CancelScope() as scope:
            scope.cancel()  # closes at once, with no TLS goodbye
            await self._stream.aclose()
        return Disconnected(self._ending)

    async def _round(self, lines: Sequence[bytes]) -> list[Line]:
        self._token, self._answered, self._answers = next(self._tokens), trio.Event(), []
        for line in [*lines, compose("PING", self._token)]:
            await self._pace()
            await self.write(line)
        with trio.move_on_after(self._config.timeout_seconds):
            await self._answered.wait()
        if self._token:
            raise await self.close("the server stopped answering")
        return self._answers

    async def _pace(self) -> None:
        cost = 1 / self._config.lines_per_second
        self._paid_until = max(self._paid_until, trio.current_time()) + cost
        await trio.sleep_until(self._paid_until - cost * self._config.burst_lines)

    async def _next(self) -> bytes:
        while (end := self._buffer.find(b"\n")) < 0:
            if len(self._buffer) > MAX_INCOMING_BYTES:
                raise await self.close("the server sent an endless line. Check that `server` names an IRC port")
            try:
                data = await self._stream.receive_some()
            except (trio.BrokenResourceError, trio.ClosedResourceError):
                data = b""
            if not data:
                raise await self.close("the server closed the connection")
            self._buffer += data
        raw = bytes(self._buffer[:end])
        del self._buffer[: end + 1]
        return raw
