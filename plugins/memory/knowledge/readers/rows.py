"""Files with a document in each row: JSONL and CSV."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator
from io import StringIO
from itertools import islice
from typing import Any, NamedTuple

from hubbub.plugins.memory.knowledge.readers.content import KEYS, TEXT_KEYS, Content, decoded, tags_in, with_known_keys
from hubbub.schemas import InputError

SAMPLE_ROWS = 50
LEAST_REGULAR = 0.8  # of the rows under a title, that are as wide as their header
MOST_BAD_ROWS = 20  # before a good one, after which the file is taken for something else

_DELIMITERS = "\t;,|"
_NO_DELIMITER = "\x1f"


class _Row(NamedTuple):
    line: int
    cells: list[str]
    written: list[str]
    """Its lines."""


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
    sample = [row.cells for row in islice(_rows(text, delimiter), SAMPLE_ROWS)]
    if (start := _header_in(sample)) is None:
        start, delimiter = 0, _NO_DELIMITER
    if len(sample) < start + 2:
        raise InputError("it needs a header and at least one row.")
    header = sample[start]
    for number, cells, written in islice(_rows(text, delimiter), start + 1, None):
        if len(written) > 1 and not _well_quoted("".join(written), delimiter):
            last = number + len(written) - 1
            yield InputError(f"line {number}: a quote is not closed, so all up to line {last} is one cell.")
        elif any(cells[len(header) :]):
            yield InputError(
                f"line {number}: it has more cells than the header. Put quotes around text with a {delimiter!r}."
            )
        elif cells != header:
            yield _table_row([(name, cell) for name, cell in zip(header, cells, strict=False) if cell], number)


def _header_in(sample: list[list[str]]) -> int | None:
    """Its place, below any title. None if the table has one column, whose commas are then part of its text."""
    top = [*enumerate(sample[:5])]
    named = (at for at, cells in top if any(cell.casefold() in TEXT_KEYS for cell in cells))
    filled = next((at for at, cells in top if sum(map(bool, cells)) > 1), 0)
    # The row below may be the true header, under one that groups its columns.
    start = next((at for at in named if at <= filled or (at == filled + 1 and not all(sample[filled]))), filled)
    widths = [len(cells) for cells in sample[start:]]
    if not widths or widths[0] == 1:
        return None
    doubtful = len(sample[0]) == 1 and not any(cell.casefold() in KEYS for cell in sample[start])
    return None if doubtful and widths.count(widths[0]) < LEAST_REGULAR * len(widths) else start


def _rows(text: str, delimiter: str) -> Iterator[_Row]:
    written, line = list[str](), 1

    def lines() -> Iterator[str]:
        for each in StringIO(text):
            written.append(each)
            yield each

    for row in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
        if any(cells := [cell.strip() for cell in row]):
            yield _Row(line, cells, written)
        written, line = [], line + len(written)


def _well_quoted(row: str, delimiter: str) -> bool:
    """A stray quote swallows the rows after it, up to the end or to a quote in the middle of a cell."""
    try:
        next(csv.reader(StringIO(re.sub('" +', '"', row)), delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def _regularity(text: str, delimiter: str) -> tuple[int, int]:
    """How many of the first rows it cuts into the commonest number of cells, and that number."""
    widths = Counter(len(row.cells) for row in islice(_rows(text[: 2**20], delimiter), SAMPLE_ROWS))
    return max(((rows, width) for width, rows in widths.items() if width > 1), default=(0, 0))


def _table_row(cells: list[tuple[str, str]], number: int) -> Content:
    known, lines = dict[str, str](), []
    for name, cell in cells:
        key = "text" if name.casefold() in TEXT_KEYS else name.casefold()
        if key in KEYS and key not in known:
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
    row = with_known_keys(row)
    text = _word(row, next((key for key in TEXT_KEYS if row.get(key) not in (None, "")), "text"))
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
