"""Writing a file so that a crash or a full disk leaves the old one or the new one, whole."""

import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path

from hubbub.schemas import HubbubError


def replace_file(path: Path, data: bytes, mode: int | None = None) -> None:
    """A link is followed. With no `mode`, the file keeps its own. This blocks."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        kept = stat.S_IMODE(path.stat().st_mode) if mode is None and path.exists() else mode
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, kept or 0o666)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if kept:
            draft.chmod(kept)  # the umask may have taken some of it
        draft.replace(path)
    except OSError as error:
        raise HubbubError(f"cannot write {path}: {error.strerror}. It is as it was.") from None
    finally:
        with suppress(OSError):
            draft.unlink(missing_ok=True)
    with suppress(OSError):  # Windows opens no folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
