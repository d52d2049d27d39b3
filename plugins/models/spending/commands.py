"""`hubbub usage`."""

from datetime import datetime

import click

from hubbub.kernel.cli import Options, common_options, run_to_end

_KINDS = ("agent", "chat", "role", "sender")


@click.command()
@click.option("--day", type=click.DateTime(["%Y-%m-%d"]), metavar="YYYY-MM-DD", help="The day to show [today].")
@common_options
def usage(options: Options, day: datetime | None) -> None:
    """Show the tokens and money spent in a day, by chat, role and sender."""
    from hubbub.plugins.models.spending.days import Calendar
    from hubbub.plugins.models.spending.ledger import Ledger
    from hubbub.plugins.models.spending.report import figures
    from hubbub.plugins.models.spending.settings import UNLIMITED

    app = options.load()

    async def show() -> None:
        async with app.running(Ledger, Calendar):
            ledger: Ledger = await app.get(Ledger)
            date = day.date().isoformat() if day else (await app.get(Calendar)).today()
            totals = await ledger.totals(date)
        for (kind, name), spent in sorted(totals.items(), key=lambda row: (_KINDS.index(row[0][0]), -row[1].tokens)):
            name = name or next(iter(app.agents))
            row = {"day": date, "kind": kind, "id": name, "tokens": round(spent.tokens), "money": round(spent.money, 8)}
            options.show(row, f"{kind:<7}{name}: {figures(spent, UNLIMITED, ledger.currency, 'en')}")
        if not totals:
            click.echo(f"Nothing is on record for {date}.", err=True)

    run_to_end(show)
