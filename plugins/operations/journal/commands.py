"""`hubbub trace`."""

import click

from hubbub.kernel.cli import Options, common_options, run_until_stopped


@click.command()
@click.argument("turn", required=False)
@click.option("--last", default=1, type=click.IntRange(min=1), help="Show this many of the newest turns.")
@common_options
def trace(options: Options, turn: str | None, last: int) -> None:
    """Show a turn's steps as a tree: the newest turn, or the one with the id TURN."""
    from hubbub.plugins.operations.journal.tree import draw
    from hubbub.schemas import InputError, Journal, TurnArchive

    app = options.load()

    async def show() -> None:
        async with app.running(TurnArchive, Journal):
            archive, journal = await app.get(TurnArchive), await app.get(Journal)
            records = [await archive.get(turn)] if turn else (await archive.recent(last))[::-1]
            if records == [None]:
                raise InputError(f"there is no turn {turn}. `hubbub trace --last 10` shows the newest ones.")
            if not records:
                click.echo("There are no turns yet.", err=True)
            for record in records:
                result = await journal.result(record.id)
                options.show(result, draw(record, result, await archive.steps(record.id)))

    run_until_stopped(show)
