"""Text files, as people really save them."""

from pathlib import Path

from hubbub.kernel.charsets import marked_encoding
from hubbub.schemas import InputError


def read_text(path: Path, max_bytes: int) -> str:
    """Read UTF-8, UTF-16 or UTF-32, with or without a BOM, with `\\n` for every line ending."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if len(data) > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes:,} bytes")
    encoding = marked_encoding(data) or "utf-8"
    if encoding == "utf-8" and b"\0" in data:
        if data.count(0) * 40 < len(data):  # too few for UTF-16
            line = data.count(b"\n", 0, data.index(0)) + 1
            raise InputError(f"{path}: line {line} has a NUL byte. Remove it, and save the file as UTF-8.")
        encoding = "utf-16-le" if data[1::2].count(0) > data[::2].count(0) else "utf-16-be"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not {encoding.upper()} text. Save the file as UTF-8.") from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
