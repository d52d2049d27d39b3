"""`hubbub prompts`."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

import click

from hubbub.kernel.cli import Options, common_options, inputs, printable, text_of

if TYPE_CHECKING:
    from hubbub.plugins.reasoning.prompts.workbench import Workbench

Command = Callable[..., None]


@click.group()
def prompts() -> None:
    """See what the model is told, and try another wording."""


def _work(options: Options, work: Callable[["Workbench"], Awaitable[None]]) -> None:
    from hubbub.plugins.reasoning.prompts.composer import Composer
    from hubbub.plugins.reasoning.prompts.workbench import Workbench
    from hubbub.schemas import Journal, TurnArchive

    async def run(composer: Composer, journal: Journal, archive: TurnArchive) -> None:
        await work(Workbench(composer, journal, archive))

    options.serve("prompts", run, Composer, Journal, TurnArchive)


def _made_up(command: Command) -> Command:
    for option in (
        click.option("--chat", metavar="ADAPTER:ID", help="In this chat, and not the terminal's."),
        click.option("--sender", metavar="ID", help="From this user of the chat's platform."),
        click.option("--private", is_flag=True, help="The chat is private, if it is not known yet."),
    ):
        command = option(command)
    return command


@prompts.command("list")
@common_options
def list_files(options: Options) -> None:
    """List the templates and the character, with their versions. Exits with 2 if one is broken."""
    from hubbub.plugins.reasoning.prompts.composer import Composer
    from hubbub.plugins.reasoning.prompts.workbench import files_of

    faults: list[object] = []

    async def work(composer: Composer) -> None:
        rows = await files_of(composer)
        for row in rows:
            version = f"version {row['version']}" if row["version"] else "no good version"
            options.show(row, printable("  ".join(filter(None, [row["name"], version, row["error"]]))))
        faults.extend(row for row in rows if row["error"])
        if not rows:
            click.echo("There is no template and no character. See docs/prompts.md.", err=True)

    options.serve("prompts", work, Composer)
    raise click.exceptions.Exit(2 if faults else 0)


@prompts.command()
@click.argument("text", nargs=-1)
@click.option("--turn", metavar="ID", help="A stored turn, or `last`, in place of TEXT.")
@click.option("--variant", metavar="NAME", help="Today's files of this variant.")
@_made_up
@common_options
def render(
    options: Options,
    text: tuple[str, ...],
    turn: str | None,
    variant: str | None,
    chat: str | None,
    sender: str | None,
    private: bool,
) -> None:
    """Show the request that TEXT would get, or that a stored turn got. No model is asked."""
    if turn and (text or chat or sender or private):
        raise click.UsageError("a stored turn has its own text, chat and sender.")

    async def work(bench: "Workbench") -> None:
        async for words in inputs(text or ["Hello"]):
            subject = await bench.turn_id(turn) if turn else await bench.message(words, chat, sender, private)
            shown = await bench.render(subject, variant)
            options.show(shown, printable(str(shown)))

    _work(options, work)


@prompts.command()
@click.argument("sides", nargs=-1, metavar="[A [B]]")
@click.option("--text", default="Hello", help="The message, where no side is a turn.")
@_made_up
@common_options
def diff(
    options: Options, sides: tuple[str, ...], text: str, chat: str | None, sender: str | None, private: bool
) -> None:
    """Show how two prompts differ.

    \b
    With no argument  each file against its version before
    FILE[@N] [FILE@M] a file's versions
    VARIANT [VARIANT] two variants, or `default` and one
    TURN [VARIANT]    a stored turn, or `last`, against today's files
    """
    if len(sides) > 2:
        raise click.UsageError("give at most two sides.")

    async def work(bench: "Workbench") -> None:
        changes = await bench.diff(sides, await bench.message(text_of(text), chat, sender, private))
        for change in changes:
            options.show(change, printable(change.diff))
        if not changes:
            click.echo("There is no difference.", err=True)

    _work(options, work)


@prompts.command()
@click.argument("turns", nargs=-1)
@click.option("--variant", "variants", metavar="NAME", multiple=True, help="A side's variant. Once or twice.")
@click.option("--model", "models", metavar="NAME", multiple=True, help="A side's model instance. Once or twice.")
@click.option("--last", default=5, type=click.IntRange(min=1), help="With no TURNS, this many of the newest.")
@common_options
def compare(
    options: Options, turns: tuple[str, ...], variants: tuple[str, ...], models: tuple[str, ...], last: int
) -> None:
    """Answer stored turns again with two variants or models, side by side. One alone is set beside the record."""
    from hubbub.plugins.reasoning.prompts.comparison import Side, compared, table, totals

    if not (variants or models) or len(variants) > 2 or len(models) > 2 or not all((*variants, *models)):
        raise click.UsageError("name one or two variants, or one or two models.")
    sides = Side.pair(variants, models)

    async def work(bench: "Workbench") -> None:
        for variant in variants:
            await bench.composer.check_variant(variant)
        rows = []
        for turn_id in [await bench.turn_id(turn) for turn in turns] or await bench.newest(last):
            rows.append(row := await compared(bench, turn_id, sides))
            options.show(row, table(row))
        click.echo(totals(rows), err=True)

    _work(options, work)
