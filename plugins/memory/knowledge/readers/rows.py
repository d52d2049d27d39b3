"""Files with a document in each row: JSONL and CSV."""

import csv
import json
import re
from collections import Counter, deque
from collections.abc import Iterator
from io import StringIO
from itertools import islice
from typing import Any

from hubbub.plugins.memory.knowledge.readers.content import Content, decoded, tags_in
from hubbub.schemas import InputError

SAMPLE_ROWS = 50
MOST_BAD_ROWS = 20  # before a good one, after which the file is taken for something else

_DELIMITERS = "\t;,|"
_TEXTS = ("text", "content", "body")


def json_lines(data: bytes) -> Iterator[Content | InputError]:
    errors: list[InputError] | None = []
    for number, line in enumerate(decoded(data).split("\n"), 1):
        if not (line := line.strip("\ufeff \t\xa0\u3000")):
            continue
        try:
            content = _json_row(line, number)
        except ValueError as error:
            fault = InputError(f"line {number}: {error}.")
            if errors is None:
                yield fault
            elif len(errors := [*errors, fault]) > MOST_BAD_ROWS:
                break
        else:
            yield from (*(errors or ()), content)
            errors = None
    if errors is not None:
        raise InputError(f"no row can be read. At {errors[0]}" if errors else "it has no rows.")


def table(data: bytes) -> Iterator[Content | InputError]:
    """Without a text column, or beside it, each cell is written after its column's name."""
    text = decoded(data)
    csv.field_size_limit(max(len(text) + 2, csv.field_size_limit()))
    if declared := re.match(r'"?sep=(.)"?\n', text):  # Excel's hint
        text = "\n" + text[declared.end() :]
    delimiter = declared[1] if declared else max(_DELIMITERS, key=lambda mark: _regularity(text, mark))
    sample = [*islice(_cells(text, delimiter), SAMPLE_ROWS)]
    # A title above the header fills one cell.
    start = next((at for at, (_, cells) in enumerate(sample[:5]) if sum(map(bool, cells)) > 1), 0)
    if len(sample) < start + 2:
        raise InputError("it needs a header and at least one row.")
    header, unclosed = sample[start][1], _unclosed(text, delimiter)
    for number, cells in islice(_cells(text, delimiter), start + 1, None):
        if len(header) == 1:
            cells = [delimiter.join(cells)]
        if number == unclosed:
            yield InputError(f"line {number}: a quote is not closed, so the rest of the file is one cell.")
        elif any(cells[len(header) :]):
            yield InputError(
                f"line {number}: it has more cells than the header. Put quotes around text with a {delimiter!r}."
            )
        elif cells != header:
            yield _table_row([(name, cell) for name, cell in zip(header, cells, strict=False) if cell], number)


def _cells(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader, line = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True), 1
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield line, cells
        line = reader.line_num + 1


def _unclosed(text: str, delimiter: str) -> int:
    """The line of a row that would swallow whatever came after the file, or 0."""
    ((line, cells),) = deque(_cells(f"{text}\n\0", delimiter), maxlen=1)
    return 0 if cells == ["\0"] else line


def _regularity(text: str, delimiter: str) -> tuple[int, int]:
    """How many of the first rows it cuts into the commonest number of cells, and that number."""
    widths = Counter(len(cells) for _, cells in islice(_cells(text[: 2**20], delimiter), SAMPLE_ROWS))
    return max(((rows, width) for width, rows in widths.items() if width > 1), default=(0, 0))


def _table_row(cells: list[tuple[str, str]], number: int) -> Content:
    known, lines = dict[str, str](), []
    for name, cell in cells:
        key = "text" if name.casefold() in _TEXTS else name.casefold()
        if key in ("id", "title", "text", "category", "tags") and key not in known:
            known[key] = cell
        else:
            lines.append(f"{name}: {cell}" if name else cell)
    title = known.get("title", "")
    return Content(
        id=known.get("id", ""),
        title=title,
        text="\n".join(filter(None, [known.get("text"), *lines])) or title,
        category=known.get("category", ""),
        tags=tags_in(known.get("tags")),
        line=number,
    )


def _json_row(line: str, number: int) -> Content:
    try:
        row = json.loads(line, strict=False, parse_constant=lambda _: None)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"not JSON ({getattr(error, 'msg', 'nested too deeply')}). Write one object a line") from None
    if not isinstance(row, dict):
        raise ValueError("should be an object with `id`, `title` and `text`")
    text = _word(row, next((key for key in _TEXTS if key in row), "text"))
    if not text.strip():
        raise ValueError("`text` is missing or empty")
    name, title, category = (_word(row, key) for key in ("id", "title", "category"))
    tags, metadata = (
        tags_in(row.pop("tags", None)),
        row.pop("metadata") if isinstance(row.get("metadata"), dict) else {},
    )
    return Content(id=name, title=title, text=text, category=category, tags=tags, metadata=row | metadata, line=number)


def _word(row: dict[str, Any], key: str) -> str:
    """Spreadsheets and data frames write the id 7 as 7.0."""
    if isinstance(value := row.pop(key, None), list | dict | bool):
        raise ValueError(f"`{key}` should be a string, not {json.dumps(value)[:40]}")
    return "" if value is None else str(int(value) if isinstance(value, float) and value.is_integer() else value)
