"""Reading a chat log as people save it: JSONL with `id`, `sender`, `text`; optional `time`, `system`, `sender_name`."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from itertools import count
from pathlib import Path
from typing import Any

from hubbub.schemas.codec import well_formed
from hubbub.schemas.errors import InputError

MAX_LINE = 2**23
UNTIMED_SECONDS = 15
"""Between the lines of a log that has no times."""
OUT_OF_ORDER = timedelta(minutes=10)

_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?\s*(?:([ap])\.?m\.?)?", re.IGNORECASE)
_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32"}
_MARKS |= {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


@dataclass(frozen=True)
class LogLine:
    id: str | int
    sender: str | None
    """None on a system line."""
    text: str
    time: float
    timed: bool
    """The time of day is known."""
    dated: bool = False
    """So is the day."""
    name: str = ""
    """The sender's display name, if the log has one."""


def read_chat_log(path: str, zone: tzinfo) -> Iterator[LogLine]:
    """From a file, or for `-` from standard input: each entry as soon as its line is there."""
    with _open(path) as file:
        yield from _read(file, "standard input" if path == "-" else path, zone)


def _open(path: str) -> io.BufferedReader:
    try:
        return open(0, "rb", closefd=False) if path == "-" else Path(path).open("rb")
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def _read(file: io.BufferedReader, name: str, zone: tzinfo) -> Iterator[LogLine]:
    encoding, clock = _encoding(file.peek(4)[:4]), _Clock(zone)
    lines = io.TextIOWrapper(file, encoding or "latin-1")
    for number in count(1):
        try:
            if not (line := lines.readline(MAX_LINE)):
                return
            if len(line) == MAX_LINE:
                raise ValueError(f"is longer than the limit of {MAX_LINE:,} characters")
            if line := (line if encoding else _decoded(line.encode("latin-1"))).strip("\ufeff\x1a \t\n\xa0\u3000"):
                yield _entry(_parsed(line), clock)
        except UnicodeError:
            raise InputError(f"{name}: line {number}: unknown text encoding. Save the file as UTF-8.") from None
        except ValueError as error:
            raise InputError(f"{name}: line {number}: {error}.") from None


def _encoding(head: bytes) -> str | None:
    """None for those in which a line break is one byte."""
    if marked := next((name for mark, name in _MARKS.items() if head.startswith(mark)), None):
        return marked
    return {0: "utf-16-be", 1: "utf-16-le"}.get(head.find(0))


def _decoded(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        text = line.decode("gb18030")
    if not re.search(
        rb"[\x80-\xff]\d?[\x80-\xff]", line
    ):  # an accent and a letter in Windows-1252 pass for one Chinese character
        raise UnicodeError
    return text


def _parsed(line: str) -> dict[str, Any]:
    try:
        row = json.loads(line, strict=False, parse_float=_number)
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON ({error.msg}: column {error.colno}). A log has one object a line") from None
    except RecursionError:
        raise ValueError("is nested too deeply") from None
    if not isinstance(row, dict):
        raise ValueError("should be an object with `id`, `sender` and `text`. A log has one a line")
    return row


def _number(written: str) -> float:
    """Spreadsheets and data frames write the id 7 as 7.0."""
    return int(number) if (number := float(written)).is_integer() else number


def _entry(row: dict[str, Any], clock: "_Clock") -> LogLine:
    if (flag := row.get("system")) not in (None, True, False):
        raise ValueError(f"`system` should be true or false, not {json.dumps(flag)[:40]}")
    system = flag or row.get("sender", "") is None
    for key in ("id",) if system else ("id", "sender", "text"):
        if key not in row:
            raise ValueError(f"`{key}` is missing")
        if type(row[key]) not in (str, int) and (key, row[key]) != ("text", None):
            raise ValueError(f"`{key}` should be a string or a whole number, not {json.dumps(row[key])[:40]}")
    sender, name, text = (
        well_formed("" if row.get(key) is None else str(row[key])) for key in ("sender", "sender_name", "text")
    )
    time = clock.read(row.get("time"))
    return LogLine(
        id=well_formed(row["id"]) if isinstance(row["id"], str) else row["id"],
        sender=None if system else sender.strip(),
        name=name.strip(),
        text=text,
        time=time,
        timed=clock.last is not None,
        dated=clock.dated,
    )


class _Clock:
    """Puts a log's times on one line. A bare time of day that goes back has passed noon or midnight."""

    def __init__(self, zone: tzinfo) -> None:
        self.last: datetime | None = None
        self.dated = False
        self._zone, self._untimed, self._twelve_hours = zone, 0.0, True

    def read(self, written: object) -> float:
        if written not in (None, ""):
            try:
                self.last = self._moment(written)
                datetime.fromtimestamp(self.last.timestamp(), self._zone)  # fails at the ends of the calendar
                self.dated |= not _CLOCK.fullmatch(str(written).strip())
            except (ValueError, OverflowError, OSError):
                raise ValueError(f"`time` should be ISO 8601 or HH:MM, not {json.dumps(written)[:40]}") from None
        self._untimed += UNTIMED_SECONDS
        return self.last.timestamp() if self.last else self._untimed

    def _moment(self, written: object) -> datetime:
        if isinstance(written, int | float) and not isinstance(written, bool):
            return datetime.fromtimestamp(written, self._zone)
        if not (found := _CLOCK.fullmatch(text := str(written).strip())):
            self._twelve_hours, moment = False, datetime.fromisoformat(text.upper())
            return moment.astimezone(self._zone) if moment.tzinfo else moment.replace(tzinfo=self._zone)
        hour = int(found[1]) % 12 + 12 * (found[4] in "pP") if found[4] else int(found[1])
        self._twelve_hours &= hour <= 12 and not found[4]
        day = self.last or datetime(2001, 1, 1, tzinfo=self._zone)
        moment = day.replace(hour=hour, minute=int(found[2]), second=int(found[3] or 0))
        while moment < day - OUT_OF_ORDER:
            moment += timedelta(hours=12 if self._twelve_hours else 24)
        return moment
