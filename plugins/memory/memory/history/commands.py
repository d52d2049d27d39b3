"""`hubbub history import`, `search` and `export`."""

import math
from datetime import datetime
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import click

from hubbub.kernel.cli import Options, common_options, inputs, printable
from hubbub.plugins.memory.common.terminal import bar, typed

if TYPE_CHECKING:
    from hubbub.plugins.memory.memory.history.mirror import Mirror
    from hubbub.plugins.memory.memory.records import Line

_chat = click.option("--chat", required=True, callback=typed, metavar="ADAPTER:ID", help="Or any name of your own.")


@click.group()
def history() -> None:
    """Import, search and export what was said in a chat."""


@history.command("import")
@click.argument("log", nargs=-1, required=True)
@_chat
@common_options
def import_logs(options: Options, log: tuple[str, ...], chat: str) -> None:
    """Add JSONL chat logs to a chat's history. With `-`, read standard input. Known messages are passed over."""
    from hubbub.plugins.memory.memory.history.mirror import Mirror
    from hubbub.schemas import read_chat_log

    async def work(mirror: Mirror) -> None:
        zone = ZoneInfo(mirror.archive.agent.timezone)
        for name in log:
            added, known = await mirror.archive.add(chat, read_chat_log(name, zone))
            told = f"Imported {added:,} messages into {chat}" + f"; {known:,} were there already" * bool(known)
            options.show({"chat": chat, "imported": added, "known": known}, f"{told}.")
        await _index(mirror, chat)

    options.serve("memory", work, Mirror)


@history.command()
@click.argument("query", nargs=-1, required=True)
@_chat
@click.option("--top", default=10, type=click.IntRange(1, 10_000), help="Show this many.")
@click.option("--around", default=0, type=click.IntRange(0, 100), help="And this many before and after each.")
@common_options
def search(options: Options, query: tuple[str, ...], chat: str, top: int, around: int) -> None:
    """Find messages, best first. QUERY may name a time, such as "last Tuesday". With `-`, read one a line."""
    from hubbub.plugins.memory.memory.history.mirror import MAX_TEXT, line_in
    from hubbub.plugins.memory.memory.history.search import History
    from hubbub.plugins.memory.memory.history.tool import written
    from hubbub.schemas import OPERATOR

    async def work(past: History) -> None:
        await past.mirror.archive.check(chat)
        await _index(past.mirror, chat)
        zone = past.agent.timezone
        async for asked in inputs(query):
            rows, told = [], []
            for hit in await past.search(chat, asked, OPERATOR, top, math.inf):
                window = await past.around(chat, hit.entry, OPERATOR, around) if around else [hit.entry]
                others = {"around": [_row(line_in(one), zone) for one in window if one != hit.entry]} if around else {}
                rows.append({**_row(line_in(hit.entry), zone), "score": round(hit.score, 4), **others})
                for one in window:
                    start = f"{hit.score:5.2f}" if one == hit.entry else " " * 5
                    told.append(printable(f"{start} {line_in(one).id} {written(line_in(one), zone, MAX_TEXT)}"))
            options.show(rows, "\n".join(told) or "No message matches.")

    options.serve("memory", work, History)


@history.command()
@_chat
@common_options
def export(options: Options, chat: str) -> None:
    """Print a chat's history as a JSONL log, which `import` and `simulate` read."""
    from hubbub.plugins.memory.memory.history.archive import Archive
    from hubbub.schemas import encode

    async def work(archive: Archive) -> None:
        await archive.check(chat)
        async for line in archive.lines(chat):
            click.echo(encode(_row(line, archive.agent.timezone)))

    options.serve("memory", work, Archive)


async def _index(mirror: "Mirror", chat: str) -> None:
    with bar("Indexing messages") as advance:
        await mirror.catch_up(chat, advance)
    with bar("Embedding messages") as advance:
        await mirror.embed(chat, advance)


def _row(line: "Line", timezone: str) -> dict[str, object]:
    time = {"time": datetime.fromtimestamp(line.time, ZoneInfo(timezone)).isoformat()} if line.time else {}
    name = {"sender_name": line.name} if line.name != line.sender else {}
    return {"id": line.id, "sender": line.sender, **name, "text": line.text, **time}
