"""`hubbub skills list`, `search`, `install` and `remove`."""

import os
import re
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

import click

from hubbub.kernel.cli import Options, common_options, run_until_stopped

if TYPE_CHECKING:
    from hubbub.plugins.reasoning.skills.shelf import Shelf
    from hubbub.plugins.reasoning.skills.skill import Skill
    from hubbub.plugins.reasoning.skills.sources import Sources

INTERRUPTED = 130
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

    faults: list[str] = []

    async def work(shelf: "Shelf") -> None:
        sources, only = _sources(shelf, source)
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
    from hubbub.plugins.reasoning.skills.package import check_hash
    from hubbub.schemas import InputError

    is_place, is_folder = not source and _is_place(name), os.path.isdir(name)

    async def work(shelf: "Shelf") -> None:
        sources, only = _sources(shelf, name if is_place else source)
        wanted = name
        if is_place:
            offers, faults = await sources.offers(only)
            if len(offers) != 1:
                advice = " Choose one: `hubbub skills install NAME --source …`." if offers else ""
                raise InputError(faults[0] if faults else f"{only} holds {len(offers)} skills.{advice}")
            wanted = offers[0].name
        try:
            package = await sources.fetch(wanted, only)
        except InputError as error:
            if is_place or source or not is_folder:
                raise
            raise InputError(f"{error} For the folder of that name, write ./{name}") from None
        if sha256:
            check_hash(package.digest, sha256, f"`{package.name}`")
        skill = await shelf.install(package)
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

    if not run_until_stopped(started):
        sys.exit(INTERRUPTED)


def _is_place(name: str) -> bool:
    """A bare word is a skill's name, whatever lies in the current folder."""
    from hubbub.plugins.reasoning.skills.settings import ARCHIVES
    from hubbub.plugins.reasoning.skills.skill import ENTRY

    return "/" in name or os.sep in name or name.lower() in (".", "..", ENTRY) or name.lower().endswith(ARCHIVES)


def _sources(shelf: "Shelf", given: str) -> tuple["Sources", str]:
    """And the name of the one to use, if any. Only here, at the operator's terminal, can a place be a source."""
    from pydantic import ValidationError

    from hubbub.plugins.reasoning.skills.settings import BUILTIN, Source, is_remote
    from hubbub.plugins.reasoning.skills.skill import ENTRY
    from hubbub.plugins.reasoning.skills.sources import SHIPPED, Sources
    from hubbub.schemas import InputError

    named = {**shelf.config.sources, BUILTIN: SHIPPED}
    if given and given not in named and (os.path.exists(given) or not re.fullmatch(r"[\w-]+", given)):
        place = given if is_remote(given) else os.path.abspath(given)
        if os.path.isfile(place) and os.path.basename(place).lower() == ENTRY:
            place = os.path.dirname(place)
        given = re.sub(r"(?<=://)[^/]*@|\?.*", "", place) if is_remote(place) else place
        try:
            named = {given: Source.model_validate(place)}
        except ValidationError as error:
            raise InputError(f"{given}: {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None
    return Sources(shelf.config, shelf.instance, named), given


def _show(options: Options, shelf: "Shelf", skill: "Skill", text: str = "") -> None:
    from hubbub.plugins.reasoning.skills.scripts import declared
    from hubbub.schemas import well_formed

    warnings = declared(skill)[1]
    if not skill.error and (first := shelf.usable[skill.name.casefold()]) is not skill:
        alias = next((each.name for each in shelf.usable.values() if each.path == skill.path), "")
        warnings.append(f"its name is taken by {first.path}, so it {f'goes by `{alias}`' if alias else 'is left out'}")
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
