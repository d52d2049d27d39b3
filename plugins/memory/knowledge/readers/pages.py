"""Files that are one document each: text, Markdown, HTML, DOCX and PDF."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from zipfile import ZipFile

from hubbub.kernel import encoding_of
from hubbub.plugins.memory.knowledge.readers.content import Content, decoded, tags_in
from hubbub.schemas import InputError

MAX_UNPACKED = 2**28  # of a DOCX's XML

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.{0,20000}?)\n(?:---|\.\.\.)[ \t]*(?:\n|$)", re.DOTALL)
_TITLE = re.compile(r"\s*(?:#[ \t]+(.+?)(?:[ \t]+#*)?|(.+)\n=+[ \t]*)(?:\n|$)")
_OLD_WORD = b"\xd0\xcf\x11\xe0"


def plain(data: bytes) -> Iterator[Content]:
    yield Content(text=decoded(data))


def markdown(data: bytes) -> Iterator[Content]:
    import yaml

    text, header = decoded(data), {}
    if front := _FRONT_MATTER.match(text):
        with suppress(yaml.YAMLError):  # then it is text between two rules
            if isinstance(found := yaml.load(front[1], yaml.BaseLoader), dict):
                text, header = text[front.end() :], found
    words = {key: value for key, value in header.items() if isinstance(value, str)}
    tags = header.get("tags")
    yield Content(
        text=text,
        title=words.pop("title", "") or _title_of(text),
        category=words.pop("category", ""),
        tags=tags_in(
            [tag for tag in tags if isinstance(tag, str)] if isinstance(tags, list) else words.pop("tags", "")
        ),
        metadata=words,
    )


def html(data: bytes) -> Iterator[Content]:
    from bs4.dammit import EncodingDetector

    declared = EncodingDetector.find_declared_encoding(data, is_html=True)
    if declared and not declared.startswith(("utf", "gb")) and not (encoding_of(data) or "").startswith("utf"):
        with suppress(LookupError):
            data = data.decode(declared, "replace").encode()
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
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(f"{markup}\n", "html.parser")
    title = page.title.get_text() if page.title else ""
    for unread in page.select("title, script, style, template, noscript, svg, nav, [hidden]"):
        unread.decompose()
    converter = MarkdownConverter(
        heading_style="atx", strip=["img", "b", "strong", "i", "em"], escape_asterisks=False, escape_underscores=False
    )
    try:
        text = converter.convert_soup(page)
    except RecursionError:  # old pages leave thousands of tags open
        text = page.get_text("\n")
    return Content(text=text.strip(), title=title.strip() or _title_of(text))


def _title_of(text: str) -> str:
    return (found[1] or found[2]) if (found := _TITLE.match(text[:1000])) else ""
