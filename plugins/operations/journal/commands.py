"""`hubbub trace` and `hubbub replay`."""

import click

from hubbub.kernel.cli import Options, common_options, run_to_end

DIFFERS = 3

_NO_TURN = "there is no turn {}. `hubbub trace --last 10` shows the newest ones."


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
                raise InputError(_NO_TURN.format(turn))
            if not records:
                click.echo("There are no turns yet.", err=True)
            for record in records:
                result = await journal.result(record.id)
                options.show(result, draw(record, result, await archive.steps(record.id)))

    run_to_end(show)


@click.command()
@click.argument("turn", required=False)
@click.option("--model", metavar="NAME", help="Ask this model instance of the config, and reuse the tools' results.")
@common_options
def replay(options: Options, turn: str | None, model: str | None) -> None:
    """Run a turn again from its record, with no effects: the newest, or TURN. Exits with 3 if it differs."""
    from hubbub.plugins.operations.journal.report import tell
    from hubbub.schemas import InputError, Journal, TurnArchive

    if model == "":
        raise click.BadParameter("name a model instance of the config.", param_hint="--model")
    app, code = options.load(), 0

    async def run() -> None:
        nonlocal code
        async with app.running(TurnArchive, Journal):
            archive, journal = await app.get(TurnArchive), await app.get(Journal)
            if not (chosen := turn or next((record.id for record in await archive.recent(1)), None)):
                raise InputError("there are no turns yet.")
            if not (found := await journal.replay(chosen, model=model)):
                raise InputError(_NO_TURN.format(chosen))
            options.show(found, tell(found))
            code = 0 if found.identical else DIFFERS

    run_to_end(run)
    raise click.exceptions.Exit(code)
