"""Files that are one document each: text, Markdown, HTML, DOCX and PDF."""

import codecs
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any
from zipfile import ZipFile

from hubbub.kernel import encoding_of
from hubbub.plugins.common.yamlguard import check_shape
from hubbub.plugins.memory.knowledge.readers.content import Content, decoded, tags_in, with_known_keys
from hubbub.schemas import InputError

MAX_UNPACKED = 2**28  # of a DOCX's XML

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.{0,20000}?)\n(?:---|\.\.\.)[ \t]*(?:\n|$)", re.DOTALL)
_TITLE = re.compile(r"\s*(?:#[ \t]+(.+?)(?:[ \t]+#*)?|(.+)\n=+[ \t]*)(?:\n|$)")
# What browsers read a page as, since pages that declare the one use the other.
_WIDER = {"ascii": "cp1252", "iso8859-1": "cp1252", "shift_jis": "cp932", "euc_kr": "cp949", "big5": "big5hkscs"}
_OLD_WORD = b"\xd0\xcf\x11\xe0"


def plain(data: bytes) -> Iterator[Content]:
    yield Content(text=decoded(data))


def markdown(data: bytes) -> Iterator[Content]:
    header, text = _front_matter(decoded(data))
    header = with_known_keys(header)
    title, category = (header.pop(key) if isinstance(header.get(key), str) else "" for key in ("title", "category"))
    tags = tags_in(header.pop("tags", ""))
    yield Content(text=text, title=title or _title_of(text), category=category, tags=tags, metadata=header)


def html(data: bytes) -> Iterator[Content]:
    from bs4.dammit import EncodingDetector

    declared = EncodingDetector.find_declared_encoding(data, is_html=True)
    if declared and not declared.startswith(("utf", "gb")) and not (encoding_of(data) or "").startswith("utf"):
        with suppress(LookupError):
            data = data.decode(_WIDER.get(codecs.lookup(declared).name, declared), "replace").encode()
    yield _from_html(decoded(data))


def docx(data: bytes) -> Iterator[Content]:
    import mammoth  # type: ignore[import-untyped]

    if data.startswith(_OLD_WORD):
        raise InputError("it has a password, or is in Word's old format. Save it as a plain DOCX.")
    with ZipFile(BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist() if "/media/" not in part.filename) > MAX_UNPACKED:
            raise InputError(f"it unpacks to more than {MAX_UNPACKED:,} bytes.")
    styles = "p[style-name='Title'] => h1:fresh"
    yield _from_html(mammoth.convert_to_html(BytesIO(data), style_map=styles, convert_image=lambda _: []).value)


def pdf(data: bytes) -> Iterator[Content]:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        reader = pypdf.PdfReader(BytesIO(data))
        text = "".join(page.extract_text().replace("\f", "\n") + "\n\f" for page in reader.pages)
    except pypdf.errors.FileNotDecryptedError:
        raise InputError("it has a password. Save it without one.") from None
    except pypdf.errors.DependencyError:
        raise InputError("it is encrypted, which needs a package: run `pip install cryptography`.") from None
    if not text.strip():
        raise InputError("it has no text, as with a scan. Run OCR on it first.")
    title = str((reader.metadata and reader.metadata.title) or "")
    yield Content(text=text, title="" if title.casefold() in ("untitled", "(anonymous)") else title)


def _from_html(markup: str) -> Content:
    from hubbub.plugins.memory.knowledge.readers.markup import converted

    title, text = converted(markup)
    return Content(text=text, title=title or _title_of(text))


def _front_matter(text: str) -> tuple[dict[str, Any], str]:
    """And the text after it. What is no plain mapping stays in the text: aliases can make one of any size."""
    import yaml

    if (front := _FRONT_MATTER.match(text)) and text[front.end() :].strip():
        with suppress(yaml.YAMLError, ValueError):
            check_shape(front[1], aliases=False)
            if isinstance(found := yaml.load(front[1], yaml.BaseLoader), dict):
                return found, text[front.end() :]
    return {}, text


def _title_of(text: str) -> str:
    return (found[1] or found[2]) if (found := _TITLE.match(text[:1000])) else ""
