"""Telling the encoding of bytes that do not declare one."""

import codecs
import re

_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_CONTROLS = re.compile(r"[\0-\x06\x0e-\x19\x1c-\x1f]")
_HIGH_RUNS = re.compile(rb"[\x80-\xff]+")


def marked_encoding(data: bytes) -> str | None:
    """The encoding that a byte order mark names. Decoding with it keeps the mark, as U+FEFF."""
    return next((name for mark, name in _MARKS if data.startswith(mark)), None)


def encoding_of(data: bytes) -> str | None:
    """None if it is no text. `data` may end in the middle of a character."""
    if known := marked_encoding(data):
        return known
    if b"\0" in data:
        return "utf-8" if _has_stray_nuls(data) else _unmarked_utf16(data)
    if _decodes(data, "utf-8"):
        return "utf-8"
    if len(_CONTROLS.findall(data[:4096].decode("latin-1"))) * 50 > len(data[:4096]):
        return None
    damaged = data.decode("utf-8", "replace")
    runs = [len(run) for run in _HIGH_RUNS.findall(data)]
    if damaged.count("\ufffd") * 10 < sum(runs):
        return "utf-8"
    # Most Western text is valid GB18030 too, but its accents stand alone, and Chinese bytes come in runs.
    chinese = runs.count(1) * 3 < sum(runs) and data.decode("gb18030", "replace").count("\ufffd") * 50 <= sum(runs)
    return "gb18030" if chinese else "cp1252"


def _unmarked_utf16(data: bytes) -> str | None:
    even, odd = data[::2].count(0), data[1::2].count(0)
    guess = "utf-16-le" if odd > even else "utf-16-be"
    lopsided = max(even, odd) > 4 * min(even, odd) and max(even, odd) * 40 > len(data)
    fits = lopsided and len(data) % 2 == 0 and _decodes(data, guess)
    return guess if fits and not _CONTROLS.search(data.decode(guess, "ignore")) else None


def _has_stray_nuls(data: bytes) -> bool:
    """Text all the same, as a log is after a crash."""
    rest = data.replace(b"\0", b"")
    return data.count(0) * 20 < len(data) and _decodes(rest, "utf-8") and not _CONTROLS.search(rest.decode("latin-1"))


def _decodes(data: bytes, encoding: str) -> bool:
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(data)
    except UnicodeDecodeError:
        return False
    return data.isascii() or not text.isascii() or len(data) >= 4096 or encoding != "utf-8"  # "café" is no cut UTF-8
