"""Opening a file that may be anything, and reading it a page at a time."""

import errno
import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import trio

from hubbub.kernel import encoding_of, marked_encoding
from hubbub.plugins.tools.common.tree import Parts, opened
from hubbub.schemas import ToolError

_SAMPLE_BYTES = 2**20


@contextmanager
def regular(root: Path, parts: Parts) -> Iterator[io.BufferedReader]:
    """It follows no link, and does not wait on a FIFO."""
    with opened(root, parts[:-1]) as folder:
        name = parts[-1] if parts else "."
        check_regular(os.stat(name, dir_fd=folder, follow_symlinks=False))
        handle = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    with open(handle, "rb") as file:
        check_regular(os.fstat(handle))
        yield file


def content(root: Path, parts: Parts, most: int) -> bytes:
    with regular(root, parts) as file:
        return file.read(most)


def check_regular(info: os.stat_result) -> None:
    if stat.S_ISDIR(info.st_mode):
        raise OSError(errno.EISDIR, "It is a folder")
    if not stat.S_ISREG(info.st_mode):
        raise OSError(errno.EINVAL, "It is not a regular file")


def as_text(file: io.BufferedReader) -> io.TextIOWrapper | None:
    """Without its byte order mark, and with `\\n` for every line ending. None if it is binary."""
    if not (encoding := encoding_of(sample := file.read(_SAMPLE_BYTES))):
        return None
    file.seek(len("\ufeff".encode(encoding)) if marked_encoding(sample) else 0)
    return io.TextIOWrapper(file, encoding, "replace")


def page(root: Path, parts: Parts, line: int, column: int, most_lines: int | None, room: int) -> str:
    with regular(root, parts) as file:
        size = os.fstat(file.fileno()).st_size
        if not (text := as_text(file)):
            raise ToolError(f"{'/'.join(parts)} is a binary file of {size:,} bytes.")
        at, pieces = _skip(text, line, column), list[str]()
        while room and len(pieces) != most_lines and (piece := text.readline(room)):
            if pieces and len(piece) == room and not piece.endswith("\n"):
                return "".join(pieces) + _more(at, size)
            pieces.append(piece)
            room, at = room - len(piece), _after(at, piece)
        if not pieces and (line, column) != (1, 1):
            raise ToolError(f"The file ends at line {at[0] - (at[1] == 1)}.")
        shown = "".join(pieces)
        return shown.removesuffix("\n") + "\n" + _more(at, size) if text.read(1) else shown or "(The file is empty.)"


def _skip(text: io.TextIOWrapper, line: int, column: int) -> tuple[int, int]:
    at = (1, 1)
    while at < (line, column):
        if at[0] % 10_000 == 0 or at[1] > 1:
            trio.from_thread.check_cancelled()
        if not (piece := text.readline(2**16 if at[0] < line else min(2**16, column - at[1]))):
            break
        at = _after(at, piece)
    return at


def _after(at: tuple[int, int], piece: str) -> tuple[int, int]:
    return (at[0] + 1, 1) if piece.endswith("\n") else (at[0], at[1] + len(piece))


def _more(at: tuple[int, int], size: int) -> str:
    column = f", column={at[1]}" if at[1] > 1 else ""
    return f"[The file has {size:,} bytes. For more, call again with line={at[0]}{column}]"
