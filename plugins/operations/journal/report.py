"""A replay's findings as lines of text."""

from collections.abc import Iterator
from itertools import zip_longest
from unicodedata import category, east_asian_width

from hubbub.plugins.operations.journal.text import clip, spent
from hubbub.schemas import Replay, Run

COLUMN = 48
MAX_LINES = 24


def tell(replay: Replay) -> str:
    count = len(replay.differences)
    lines = [f"{replay.task_id}  {f'{count} difference' + 's' * (count > 1) if count else 'identical'}"]
    for each in replay.differences:
        if not (replay.model and each.kind == "answer"):
            lines.append(f"  {clip(each.path)}: {clip(each.detail)}" if each.path else f"  {clip(each.detail)}")
            lines += [*_quoted("-", each.recorded), *_quoted("+", each.replayed)]
    lines += [f"  {clip(note, None)}" for note in replay.notes]
    if replay.model:
        left, right = _column("recorded", replay.recorded), _column(replay.model, replay.replayed)
        pairs = zip_longest(left, right, fillvalue="")
        lines += ["", *(f"{one}{' ' * (COLUMN - _width(one))} │ {other}".rstrip() for one, other in pairs)]
    if error := replay.replayed.error if count or replay.model else None:
        lines.append(f"  error: {clip(error, None)}")
    return "\n".join(lines)


def _quoted(mark: str, text: str) -> list[str]:
    lines = [f"    {mark} {clip(line, 400)}" for line in text.splitlines()]
    if (excess := len(lines) - MAX_LINES) > 0:
        lines[MAX_LINES // 2 : -MAX_LINES // 2] = [f"      ({excess} more lines, which --json shows)"]
    return lines


def _column(title: str, run: Run) -> list[str]:
    heading = [f"{title}: {run.termination_reason or 'no end'}", spent(run.usage)]
    lines = [*(clip(line, COLUMN) for line in heading), "─" * COLUMN, *run.final_answer.splitlines()]
    return [piece for line in lines for piece in _wrapped(clip(line, None))]


def _wrapped(line: str) -> Iterator[str]:
    """By the cells that it takes, which are two for a Chinese character, and at a space if there is one."""
    piece = ""
    for char in line:
        if _width(piece + char) > COLUMN:
            head, _, tail = (piece, "", "") if char == " " else piece.rpartition(" ")
            yield head or piece
            piece = tail if head else ""
            if char == " ":
                continue
        piece += char
    yield piece


def _width(text: str) -> int:
    spacing = (char for char in text if category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if east_asian_width(char) in "WF" else 1 for char in spacing)
