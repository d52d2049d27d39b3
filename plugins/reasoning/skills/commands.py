"""`hubbub skills list`, `search`, `install` and `remove`."""

import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

import click

from hubbub.kernel.cli import Options, common_options, run_to_end

if TYPE_CHECKING:
    from hubbub.plugins.reasoning.skills.shelf import Shelf
    from hubbub.plugins.reasoning.skills.skill import Skill

WIDTH = 120


@click.group()
def skills() -> None:
    """List, find, install and remove an agent's skills."""


@skills.command("list")
@common_options
def list_skills(options: Options) -> None:
    """Show each skill, or what is wrong with it."""

    async def work(shelf: "Shelf") -> None:
        await shelf.refresh()
        for skill in shelf.all:
            _show(options, shelf, skill)
        if not shelf.all:
            places = ", ".join(map(str, shelf.dirs)) or "`dirs`"
            click.echo(f"There is no SKILL.md in {places}. `hubbub skills search` shows some to install.", err=True)

    _run(options, work)


@skills.command()
@click.argument("query", nargs=-1)
@click.option("--source", default="", metavar="SOURCE", help="Look only here: a source's name, a path or a URL.")
@common_options
def search(options: Options, query: tuple[str, ...], source: str) -> None:
    """Find skills to install, best first. With no QUERY, show all."""
    from hubbub.plugins.reasoning.skills.index import matching
    from hubbub.plugins.reasoning.skills.operating import sources_for

    faults: list[str] = []

    async def work(shelf: "Shelf") -> None:
        sources, only = sources_for(shelf, source)
        offers, faults[:] = await sources.offers(only)
        for offer in (found := matching(offers, " ".join(query))):
            row = {"name": offer.name, "description": offer.description, "source": offer.source}
            told = f"error: {offer.error}" if offer.error else offer.description
            options.show(row | {"error": offer.error or None}, _line(f"{offer.name} ({offer.source}): {told}", WIDTH))
        for note in faults or ([] if found else ["No skill matches."]):
            click.echo(_line(note), err=True)

    _run(options, work)
    sys.exit(bool(faults))


@skills.command()
@click.argument("name")
@click.option("--source", default="", metavar="SOURCE", help="Take it from here: a source's name, a path or a URL.")
@click.option("--sha256", default="", metavar="HASH", help="Refuse it unless its files have this hash.")
@common_options
def install(options: Options, name: str, source: str, sha256: str) -> None:
    """Install or update a skill. NAME may be a path or a URL that holds just one."""
    from hubbub.plugins.reasoning.skills import operating

    async def work(shelf: "Shelf") -> None:
        skill = await operating.install(shelf, name, source, sha256)
        _show(options, shelf, skill, f"Installed {skill.name} from {skill.source}, sha256:{skill.digest}")

    _run(options, work)


@skills.command()
@click.argument("name")
@common_options
def remove(options: Options, name: str) -> None:
    """Remove an installed skill."""

    async def work(shelf: "Shelf") -> None:
        await shelf.remove(name)
        options.show({"name": name, "removed": True}, f"Removed {name}")

    _run(options, work)


def _run(options: Options, work: Callable[["Shelf"], Awaitable[None]]) -> None:
    from hubbub.plugins.reasoning.skills.shelf import Shelf

    app = options.load()

    async def started() -> None:
        async with app.running(Shelf):
            await work(await app.get(Shelf))

    run_to_end(started)


def _show(options: Options, shelf: "Shelf", skill: "Skill", text: str = "") -> None:
    from hubbub.plugins.reasoning.skills.operating import warnings_of
    from hubbub.schemas import well_formed

    warnings = warnings_of(shelf, skill)
    row = {
        "name": well_formed(skill.name),
        "description": skill.description,
        "path": well_formed(str(skill.path)),
        "error": well_formed(skill.error) or None,
        "warnings": [*map(well_formed, warnings)],
        "source": skill.source or None,
        "sha256": skill.digest or None,
    }
    told = f"error in {skill.path}: {skill.error}" if skill.error else _line(skill.description, WIDTH)
    lines = [_line(text or f"{skill.name}: {told}"), *(f"  warning: {_line(warning)}" for warning in warnings)]
    options.show(row, "\n".join(lines))


def _line(text: str, width: int = 1000) -> str:
    from hubbub.plugins.reasoning.skills.text import one_line

    return one_line(text, width)
