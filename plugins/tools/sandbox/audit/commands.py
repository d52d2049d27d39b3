"""`hubbub audit`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta, tzinfo
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

import click

from hubbub.kernel.cli import Options, common_options, run_to_end

if TYPE_CHECKING:
    from hubbub.schemas import AuditEntry

PREVIEW = 200

_AGO = re.compile(r"(\d+(?:\.\d+)?) ?([smhdw])")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")


@click.command()
@click.option("--since", metavar="TIME", help="From this date or time (ISO 8601), or so long ago, as in 2h or 7d.")
@click.option("--until", metavar="TIME", help="Up to this time, or to the end of this date.")
@click.option("--user", metavar="ADAPTER:ID", multiple=True, help="Caused by this user.")
@click.option("--chat", metavar="ADAPTER:ID", multiple=True, help="In this chat.")
@click.option("--tool", metavar="NAME", multiple=True, help="About this tool.")
@click.option("--kind", metavar="KIND", multiple=True, help="call, denial, approval or config.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV that is safe to open in a spreadsheet.")
@common_options
def audit(options: Options, since: str | None, until: str | None, as_csv: bool, **filters: tuple[str, ...]) -> None:
    """Show who caused each tool call, denial, approval and config change. Filters can repeat, and take `*`."""
    import csv
    from zoneinfo import ZoneInfo

    from hubbub.schemas import Audit, AuditEntry

    if as_csv and options.json:
        raise click.UsageError("Give either --csv or --json.")
    app = options.load()
    agent = next(iter(app.agents.values()))
    if len(app.agents) > 1:  # they share the log, so any that has a sandbox leads to it
        agent = next((one for one in app.agents.values() if "audit" in one.plugins), agent)
        app = replace(options, agent=agent.name).load()
    if options.agent:
        filters["agent"] = (agent.id, "")
    zone = ZoneInfo(agent.timezone)
    start = _moment(since, zone, "--since") if since else 0
    end = _moment(until, zone, "--until", days=1) if until else None
    table = csv.writer(_Output())

    async def show() -> None:
        async with app.running(Audit):
            if as_csv:
                click.echo("\ufeff".encode(), nl=False)  # or Excel takes it for the local code page
                table.writerow(AuditEntry.__struct_fields__)
            found, seen = False, {field: set[str]() for field, globs in filters.items() if globs}
            async for entry in (await app.get(Audit)).entries(start, end):
                for field, values in seen.items():
                    values.update(_values(entry, field))
                if _is_wanted(entry, filters):
                    found, row = True, _row(entry, zone)
                    table.writerow(map(_cell, row.values())) if as_csv else options.show(row, _line(row))
            if not found:
                click.echo("\n".join(["No entry of the audit log matches.", *_hints(filters, seen)]), err=True)

    try:
        run_to_end(show)
    except* BrokenPipeError:
        raise BrokenPipeError(32, "the reader left") from None


class _Output:
    """UTF-8 and the writer's own line ends, whatever the locale."""

    def write(self, text: str) -> None:
        click.echo(text.encode(), nl=False)


def _moment(text: str, zone: tzinfo, option: str, days: int = 0) -> float:
    """A date alone stands for its start, so many `days` later."""
    if ago := _AGO.fullmatch(text := text.strip()):
        return datetime.now(zone).timestamp() - float(ago[1]) * _SECONDS[ago[2]]
    try:
        given = datetime.fromisoformat(text) + timedelta(days=days * (len(text) <= len("2030-01-31")))
        return (given if given.tzinfo else given.replace(tzinfo=zone)).timestamp()
    except (ValueError, OverflowError):
        problem = f"{text!r} is no time. Write it as 2030-01-31, 2030-01-31T09:00 or 7d."
        raise click.BadParameter(problem, param_hint=option) from None


def _values(entry: "AuditEntry", field: str) -> tuple[str, ...]:
    return (entry.user, *entry.others) if field == "user" else (getattr(entry, field),)


def _hints(filters: dict[str, tuple[str, ...]], seen: dict[str, set[str]]) -> Iterator[str]:
    """A slip, such as an id without its adapter, must not pass for a clean record."""
    from difflib import get_close_matches

    from hubbub.plugins.tools.sandbox.showing import visible

    for field, values in seen.items():
        for given in filter(None, filters[field]):
            near = [value for value in values if value.endswith(f":{given.rpartition(':')[2]}")]
            near = near if field in ("user", "chat") else get_close_matches(given, values, 1)
            if near and not any(fnmatchcase(value, given) for value in values):
                yield visible(f"--{field} {given}: did you mean `{min(near)}`?")


def _is_wanted(entry: "AuditEntry", filters: dict[str, tuple[str, ...]]) -> bool:
    return all(
        any(value == glob or fnmatchcase(value, glob) for glob in globs for value in _values(entry, field))
        for field, globs in filters.items()
        if globs
    )


def _row(entry: "AuditEntry", zone: tzinfo) -> dict[str, Any]:
    time = datetime.fromtimestamp(entry.time, zone).isoformat(timespec="seconds")
    return {field: getattr(entry, field) for field in entry.__struct_fields__} | {"time": time}


def _cell(value: str | tuple[str, ...]) -> str:
    from hubbub.plugins.tools.sandbox.showing import visible

    text = visible(value if isinstance(value, str) else " ".join(value))
    return "'" * bool(_FORMULA.match(text)) + text


def _line(row: dict[str, Any]) -> str:
    from hubbub.plugins.tools.sandbox.showing import visible

    arguments = row["arguments"][:PREVIEW] + "…" * (len(row["arguments"]) > PREVIEW)
    users, code = " ".join((row["user"], *row["others"])), row["code"] and f"[{row['code']}]"
    head = f"{row['time']}  {row['kind']:8} {row['outcome']:10}"
    return visible("  ".join(filter(None, (head, users, row["chat"], row["tool"], code, arguments, row["detail"]))))
