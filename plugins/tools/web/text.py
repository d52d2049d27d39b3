"""From an answer's bytes to its text."""

import codecs
import re
import sys
from contextlib import suppress

import trio

from hubbub.kernel import encoding_of, marked_encoding
from hubbub.plugins.common.client import Answer
from hubbub.schemas import ToolError

_READER = (sys.executable, "-P", "-W", "ignore", "-m", "hubbub.plugins.tools.web.readable")
_CHARSET = re.compile(r"""(?:charset|encoding)\s*=\s*["']?([\w-]{1,40})""", re.IGNORECASE)
_DECLARATION = re.compile(rb"<(?:meta|\?xml)\s[^<>]*>", re.IGNORECASE)
_HTML = re.compile(r"\s*<(!doctype\s+html|html|head|body)\b", re.IGNORECASE)
_NO_TEXT = re.compile(r"(image/(?!svg)|audio/|video/|font/|application/(pdf|zip|gzip)$)")
# Browsers read these labels as their supersets, so pages rely on it. The keys are Python's names.
_SUPERSETS = {
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "big5hkscs",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "iso8859-1": "cp1252",
    "ascii": "cp1252",
    "utf-16": "utf-16-le",
}
_OF_THE_WEB = re.compile(r"utf-(8|16)|gb|big5|cp\d|iso8859|iso2022|euc|shift|koi8|mac-|tis|ascii")


def decoded(body: bytes, content_type: str) -> str | None:
    """By its byte order mark, its header, its own declaration, or its looks. None if it is no text."""
    declarations = [content_type, *(tag.decode("latin-1") for tag in _DECLARATION.findall(body[:4096]))]
    labels = [found[1].lower().removeprefix("x-") for text in declarations if (found := _CHARSET.search(text))]
    declared, guess = [codec for label in labels if (codec := _codec(label))], encoding_of(body)
    if guess == "utf-8" and not body.isascii():  # nothing else passes for it, and servers' defaults are often wrong
        declared = []
    elif guess in ("gb18030", "cp1252"):
        declared = [codec for codec in declared if codec != "utf-8"]
    encoding = marked_encoding(body) or next(iter(declared), guess)
    return body.decode(encoding, "replace").removeprefix("\ufeff") if encoding else None


def _codec(label: str) -> str | None:
    with suppress(LookupError):
        name = codecs.lookup(label).name
        return _SUPERSETS.get(name, name) if _OF_THE_WEB.match(name) else None
    return None


async def text_of(answer: Answer, url: str, readers: trio.CapacityLimiter) -> str:
    content_type = answer.headers.get("content-type", "")
    kind = content_type.partition(";")[0].strip().lower()
    text = None if _NO_TEXT.match(kind) else await trio.to_thread.run_sync(decoded, answer.body, content_type)
    if text is None or text.startswith("%PDF-"):
        raise ToolError(f"That is not text or HTML, but {kind[:100] or 'a binary file'}.")
    if kind not in ("text/html", "application/xhtml+xml") and (kind.startswith("text/") or not _HTML.match(text)):
        return text
    # In a process of its own: a page can be made to take for ever, and the parser's memory goes with it.
    async with readers:
        page = f"{url}\n{text}".encode(errors="replace")
        done = await trio.run_process(_READER, stdin=page, capture_stdout=True, capture_stderr=True, check=False)
    if done.returncode:
        raise ToolError("The page's HTML could not be read.")
    return done.stdout.decode()
