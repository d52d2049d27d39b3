"""Changing files: whole or not at all, and within the quota."""

import errno
import os
import re
import secrets
import stat
from contextlib import suppress

from hubbub.kernel import encoding_of
from hubbub.plugins.tools.common.tree import BLOCK, Parts, opened, usage
from hubbub.plugins.tools.common.workspace import Workspace
from hubbub.plugins.tools.files.reading import check_regular, regular
from hubbub.schemas import ToolError

_NEWLINE = re.compile(r"\r\n|\r|\n")


def write(workspace: Workspace, parts: Parts, data: bytes) -> None:
    """A reader, or a crash, finds the old file or the new one."""
    old = None
    with suppress(FileNotFoundError), opened(workspace.root, parts[:-1]) as folder:
        check_regular(old := os.stat(parts[-1], dir_fd=folder, follow_symlinks=False))
    _check_room(workspace, len(data), len(data) - old.st_size if old else len(data) + BLOCK * len(parts))
    with opened(workspace.root, parts[:-1], create=True) as folder:
        draft = f".{secrets.token_hex(8)}.tmp"
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder), "wb") as file:
                if old:
                    with suppress(PermissionError):
                        os.fchown(file.fileno(), old.st_uid, old.st_gid)
                    os.fchmod(file.fileno(), old.st_mode & 0o777)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, parts[-1], src_dir_fd=folder, dst_dir_fd=folder)
        except OSError:
            with suppress(OSError):
                os.unlink(draft, dir_fd=folder)
            raise
        os.fsync(folder)


def _check_room(workspace: Workspace, size: int, growth: int) -> None:
    if size > workspace.max_file_bytes:
        raise ToolError(f"Not written: a file may have at most {workspace.max_file_bytes:,} bytes.")
    if (quota := workspace.quota) and growth > 0 and usage(workspace.root, quota) + growth > quota:
        raise ToolError(f"Not written: the workspace holds at most {quota:,} bytes. Delete some files.")


def edit(workspace: Workspace, parts: Parts, old: str, new: str, everywhere: bool) -> int:
    """All else stays byte for byte: the encoding, a byte order mark, line endings. It counts the replacements."""
    with regular(workspace.root, parts) as file:
        data = file.read(workspace.max_file_bytes + 1)
    _check_room(workspace, len(data), 0)
    encoding, text = _exactly(data)
    pattern = re.compile(r"(?:\r\n|\r(?!\n)|(?<!\r)\n)".join(map(re.escape, _NEWLINE.split(old))))
    count = sum(1 for _ in pattern.finditer(text))
    if not count:
        raise ToolError("Not changed: `old` is not in the file. Read it, and copy the text with its white space.")
    if count > 1 and not everywhere:
        raise ToolError(f"Not changed: `old` occurs {count} times. Add text around it, or set `replace_all`.")
    ending = _NEWLINE.search(text)
    replacement = (ending[0] if ending else "\n").join(_NEWLINE.split(new))
    _check_room(workspace, count * len(replacement), 0)  # before it is built in memory
    try:
        write(workspace, parts, pattern.sub(lambda _: replacement, text).encode(encoding, "surrogateescape"))
    except UnicodeEncodeError as error:
        misfit = error.object[error.start]
        raise ToolError(f"Not changed: the file is in {encoding}, which has no {misfit!r}. Write it anew.") from None
    return count


def _exactly(data: bytes) -> tuple[str, str]:
    """The encoding, and a text that it turns back into the same bytes."""
    if encoding := encoding_of(data):
        with suppress(UnicodeError):
            text = data.decode(encoding, "surrogateescape")
            if text.encode(encoding, "surrogateescape") == data:
                return encoding, text
    raise ToolError("Not changed: the file is binary, or its text is damaged.")


def delete(workspace: Workspace, parts: Parts) -> None:
    """No whole tree, since the rules have judged this one path alone."""
    with opened(workspace.root, parts[:-1]) as folder:
        is_folder = stat.S_ISDIR(os.stat(parts[-1], dir_fd=folder, follow_symlinks=False).st_mode)
        try:
            (os.rmdir if is_folder else os.unlink)(parts[-1], dir_fd=folder)
        except OSError as error:
            if error.errno == errno.ENOTEMPTY:
                raise ToolError("The folder is not empty. Delete what is in it first.") from None
            raise
