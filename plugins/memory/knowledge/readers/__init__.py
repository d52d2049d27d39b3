"""From a file to its documents, as Markdown text. A form feed ends a page. Everything here blocks."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from hubbub.plugins.memory.knowledge.readers import pages, rows
from hubbub.plugins.memory.knowledge.readers.content import Content
from hubbub.schemas import InputError

READERS: dict[str, Callable[[bytes], Iterable[Content | InputError]]] = {
    **dict.fromkeys((".md", ".markdown"), pages.markdown),
    **dict.fromkeys((".txt", ".text", ".rst"), pages.plain),
    **dict.fromkeys((".html", ".htm", ".xhtml"), pages.html),
    **dict.fromkeys((".csv", ".tsv"), rows.table),
    **dict.fromkeys((".jsonl", ".ndjson"), rows.json_lines),
    ".pdf": pages.pdf,
    ".docx": pages.docx,
}


def read(path: Path, max_bytes: int) -> Iterator[Content | InputError]:
    """A bad row is given as an error, and the rest still are read. A bad file raises one."""
    if path.suffix.lower() not in READERS:
        raise InputError(f"its type is not read. Save it as one of {', '.join(sorted(READERS))}.")
    try:
        if path.exists() and not path.is_file():
            raise InputError("it is no ordinary file.")
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}.") from None
    if len(data) > max_bytes:
        raise InputError(f"it is larger than the limit of {max_bytes:,} bytes (max_document_bytes).")
    yield from read_bytes(path.suffix.lower(), data)


def read_bytes(suffix: str, data: bytes) -> Iterator[Content | InputError]:
    try:
        yield from READERS[suffix](data)
    except InputError:
        raise
    except Exception as error:  # each parser has errors of its own, and raises plain ones on damage too
        reason = str(error).partition("\n")[0][:200] or type(error).__name__
        raise InputError(f"it is damaged, or no {suffix[1:].upper()} file: {reason}.") from error
