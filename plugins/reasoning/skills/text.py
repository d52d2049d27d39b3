"""A skill's bytes as text, and its text as one harmless line."""

import codecs
import re

from hubbub.schemas import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_HIGH, _HIGH_RUN = re.compile(rb"[\x80-\xff]"), re.compile(rb"[\x80-\xff]{4,}")


class SkillError(InputError):
    """What is wrong with a skill or a source, in words for the operator and the model alike."""


def decoded(data: bytes) -> str:
    try:
        text = data.decode(_encoding(data))
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise SkillError("it is binary, or text in an unknown encoding. Text should be saved as UTF-8")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _encoding(data: bytes) -> str:
    if marked := next((name for mark, name in _MARKS if data.startswith(mark)), None):
        return marked
    if (zeros := max(data[::2].count(0), data[1::2].count(0))) > len(data) / 8:
        return "utf-16-le" if data[1::2].count(0) == zeros else "utf-16-be"
    mended = data.decode(errors="replace")
    if mended.count("\ufffd") == data.count("\ufffd".encode()):
        return "utf-8"
    # Chinese comes in runs of high bytes, and Western accents one or two at a time.
    return "gb18030" if 2 * sum(map(len, _HIGH_RUN.findall(data))) > len(_HIGH.findall(data)) else "cp1252"


def one_line(text: str, most: int) -> str:
    """Without control or invisible characters."""
    line = "".join(filter(str.isprintable, " ".join(text[: 8 * most].split())))
    return line if len(line) <= most else f"{line[: most - 1].rstrip()}…"
