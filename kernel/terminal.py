"""Text on its way into and out of a terminal command."""

import os
import re
from collections.abc import AsyncIterator, Sequence

MAX_LINE = 2**20

_CONTROLS = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def text_of(argument: str) -> str:
    """An argument as it was typed. Under an ASCII locale, its other bytes arrive escaped."""
    return argument.encode(errors="surrogateescape").decode(errors="replace").strip()


async def inputs(words: Sequence[str]) -> AsyncIterator[str]:
    """The words as one input, or for `-` each line of standard input, an empty one too."""
    import trio

    from hubbub.kernel import encoding_of

    if [*words] != ["-"]:
        yield text_of(" ".join(words))
        return
    # Unbuffered, so that a thread that is left waiting holds no lock when the program ends.
    rest = b""
    while True:
        data = await trio.to_thread.run_sync(os.read, 0, 2**16, abandon_on_cancel=True)
        *lines, rest = (rest + data).split(b"\n")
        rest = rest[:MAX_LINE]
        for line in lines if data or not rest else [rest]:
            yield line.decode(encoding_of(line) or "utf-8", "replace").strip("\ufeff \t\r")
        if not data:
            return


def printable(text: str) -> str:
    """Other people's text must not drive the terminal."""
    return _CONTROLS.sub(" ", text.replace("\r\n", "\n"))
