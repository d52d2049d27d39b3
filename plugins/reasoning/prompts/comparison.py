"""Two variants or models, side by side on a stored turn."""

import io
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from msgspec import Struct

from hubbub.kernel.cli import printable
from hubbub.plugins.reasoning.prompts.workbench import Chosen, Workbench
from hubbub.schemas import InputError, Run


@dataclass(frozen=True)
class Side:
    """With neither, it is the record."""

    variant: str | None = None
    model: str | None = None

    @classmethod
    def pair(cls, variants: Sequence[str], models: Sequence[str]) -> tuple[Self, Self]:
        """What is named once beside two of the other kind holds for both sides."""
        first, last = (cls(*(names[end] if names else None for names in (variants, models))) for end in (0, -1))
        return (first if 2 in (len(variants), len(models)) else cls()), last

    def __str__(self) -> str:
        return " on ".join(filter(None, [self.variant, self.model])) or "recorded"


class Answer(Struct, frozen=True, kw_only=True):
    side: str
    version: str | None
    run: Run
    duration_ms: int


class Row(Struct, frozen=True, kw_only=True):
    task_id: str
    text: str
    answers: list[Answer]


async def compared(bench: Workbench, turn_id: str, sides: Sequence[Side]) -> Row:
    record, result = await bench.archive.get(turn_id), await bench.journal.result(turn_id)
    answers = []
    for side in sides:
        chosen, began = Chosen(bench.composer, side.variant) if side.variant else None, time.monotonic()
        replay = await bench.journal.replay(turn_id, model=side.model, prompts=chosen)
        if not (record and result and replay):
            raise InputError(f"the turn {turn_id} has just been erased.")
        took = round((time.monotonic() - began) * 1000)
        run, took = (replay.recorded, result.duration_ms) if side == Side() else (replay.replayed, took)
        version = (chosen.gave.version if chosen.gave else None) if chosen else result.prompt_version
        answers.append(Answer(side=str(side), version=version, run=run, duration_ms=took))
    return Row(task_id=turn_id, text="\n".join(m.text for m in (record.messages if record else ())), answers=answers)


def table(row: Row) -> str:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(expand=True, show_lines=True)
    for answer in row.answers:
        grid.add_column(Text(answer.side), ratio=1, overflow="fold")
    grid.add_row(*(Text(printable(_said(answer.run))) for answer in row.answers))
    grid.add_row(*(f"{_tokens(answer.run):,} tokens, {answer.duration_ms:,} ms" for answer in row.answers))
    Console(file=(page := io.StringIO()), width=shutil.get_terminal_size().columns, color_system=None).print(grid)
    return f"{row.task_id}  {printable(' '.join(row.text.split()))[:200]}\n{page.getvalue()}"


def totals(rows: Sequence[Row]) -> str:
    return "\n".join(
        f"{side[0].side}: {sum(answer.run.status == 'COMPLETED' for answer in side)} of {len(side)} completed, "
        f"{sum(_tokens(answer.run) for answer in side):,} tokens, cost {sum(a.run.usage.cost for a in side):.4g}"
        for side in zip(*(row.answers for row in rows), strict=True)
    )


def _said(run: Run) -> str:
    if run.status == "COMPLETED":
        return run.final_answer or "(silence)"
    return f"({run.termination_reason or 'it needs a step that the record lacks'}) {run.error or run.final_answer}"


def _tokens(run: Run) -> int:
    return run.usage.prompt_tokens + run.usage.completion_tokens
